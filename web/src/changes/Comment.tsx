import { type Signal, signal } from "@preact/signals";
import { Pencil, Trash2 } from "lucide-preact";
import { KeyHint, MOD } from "../keys/Keys";
import { visible } from "../text/visible";
import { focusOnMount } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { toast } from "../ui/toasts";
import { type Draft, type Drafts, linesOf, put, remove } from "./drafts";

/** The id of the comment that is being written. */
export const writing = signal<string | undefined>(undefined);

interface Props {
  draft: Draft;
  drafts: Signal<Drafts>;
  /** Called before the field is removed, so that the caller can move the focus. */
  onDone?(): void;
}

export function Comment({ draft, drafts, onDone }: Props) {
  const open = writing.value === draft.id;

  function finish() {
    onDone?.();
    writing.value = undefined;
    if (!draft.text.trim()) remove(drafts, draft);
  }

  function discard() {
    onDone?.();
    remove(drafts, draft);
    if (draft.text.trim()) toast({ text: "Comment deleted.", undo: () => put(drafts, draft) });
  }

  function edit() {
    writing.value = draft.id;
  }

  function onKeyDown(event: KeyboardEvent) {
    const withMod = event.metaKey || event.ctrlKey;
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && withMod)))
      return;
    event.preventDefault();
    finish();
  }

  return (
    <div class="remark comment">
      <div class="row">
        <span class="muted grow">
          <b>You</b> on {linesOf(draft)} · not sent yet
        </span>
        {!open && <IconButton label="Edit the comment" Icon={Pencil} onClick={edit} />}
        <IconButton label="Delete the comment" Icon={Trash2} onClick={discard} />
      </div>
      {open ? (
        <>
          <textarea
            ref={focusOnMount}
            rows={2}
            aria-label={`Comment on ${linesOf(draft)}`}
            placeholder="What should change here?"
            value={draft.text}
            onInput={(event) => put(drafts, { ...draft, text: event.currentTarget.value })}
            onKeyDown={onKeyDown}
          />
          <div class="actions">
            <button type="button" onClick={finish}>
              Done <KeyHint keys={`${MOD} Enter`} />
            </button>
            <span class="muted">Choose another line's number to cover a range.</span>
          </div>
        </>
      ) : (
        <p class="finding">{visible(draft.text)}</p>
      )}
    </div>
  );
}
