import type { ComponentChildren } from "preact";
import { KeyHint, MOD } from "../keys/Keys";
import { submitOnModEnter } from "../keys/keyboard";
import { useAction } from "./hooks";
import { Modal } from "./Modal";
import { Problem } from "./parts";

interface Props {
  title: string;
  submitLabel: string;
  submit(): Promise<unknown>;
  onClose(): void;
  /** While this is set, the dialog cannot be submitted. */
  loading?: boolean;
  /** An error that is known before the dialog is submitted. */
  problem?: string;
  children: ComponentChildren;
}

/** A dialog that closes when its action succeeds, and otherwise shows the error. */
export function FormDialog(props: Props) {
  const { title, submitLabel, submit, onClose, loading, children } = props;
  const { run, busy, problem } = useAction();
  return (
    <Modal label={title} onClose={onClose}>
      <form
        class="dialog-body stack"
        onKeyDown={submitOnModEnter}
        onSubmit={(event) => {
          event.preventDefault();
          if (!loading) void run(() => submit().then(onClose));
        }}
      >
        {/* The focus starts here, so that a phone keeps its keyboard down. */}
        <h2 tabIndex={-1} autofocus>
          {title}
        </h2>
        {children}
        <Problem text={problem ?? props.problem} />
        <div class="actions">
          <button type="submit" class="primary" disabled={busy || loading}>
            {submitLabel} <KeyHint keys={`${MOD} Enter`} />
          </button>
          <button type="button" class="quiet" onClick={onClose}>
            Cancel
          </button>
        </div>
      </form>
    </Modal>
  );
}
