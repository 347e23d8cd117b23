// The buttons that cards share.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import type { AgentRequest, Answer, Session } from "../api/types";
import { KeyHint } from "../keys/Keys";
import { submitOnEnter } from "../keys/keyboard";
import { focusOnMount } from "../ui/hooks";

export interface RequestProps {
  session: Session;
  request: AgentRequest;
  answer(answer: Answer): void;
  /** For an answer that takes other calls. */
  act(action: () => Promise<unknown>): void;
}

/** True while a card takes no answer: one is on its way, or the cards have just moved. */
export const Locked = createContext(false);

interface ChoiceProps {
  hotkey?: string;
  look?: string;
  pressed?: boolean;
  onChoose(): void;
  children: ComponentChildren;
}

export function Choice({ hotkey, look, pressed, onChoose, children }: ChoiceProps) {
  const locked = useContext(Locked);
  return (
    <button
      type="button"
      class={look}
      data-key={hotkey}
      aria-keyshortcuts={hotkey}
      aria-pressed={pressed}
      aria-disabled={locked}
      onClick={() => locked || onChoose()}
    >
      {children}
      {hotkey && <KeyHint keys={hotkey} />}
    </button>
  );
}

export const digitFor = (index: number) => (index < 9 ? String(index + 1) : undefined);

interface DecisionProps extends Pick<RequestProps, "answer"> {
  deny?: string;
  withReason?: string;
  children?: ComponentChildren;
}

/** The given ways to say yes, then the two ways to say no. */
export function Decision({
  answer,
  deny = "Deny",
  withReason = "Deny with a reason",
  children,
}: DecisionProps) {
  const [reason, setReason] = useState<string>();
  if (reason === undefined) {
    return (
      <div class="actions">
        {children}
        <Choice hotkey="d" onChoose={() => answer({ decision: "deny" })}>
          {deny}
        </Choice>
        <Choice hotkey="r" look="quiet" onChoose={() => setReason("")}>
          {withReason}…
        </Choice>
      </div>
    );
  }
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        answer({ decision: "deny", message: reason.trim() || undefined });
      }}
    >
      <textarea
        ref={focusOnMount}
        rows={2}
        aria-label="Reason"
        placeholder="Tell the agent what to do instead"
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
        onKeyDown={(event) =>
          event.key === "Escape" ? setReason(undefined) : submitOnEnter(event)
        }
      />
      <div class="actions">
        <button type="submit" class="primary">
          {deny} and send
        </button>
        <button type="button" class="quiet" onClick={() => setReason(undefined)}>
          Cancel
        </button>
      </div>
    </form>
  );
}
