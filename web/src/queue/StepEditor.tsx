import { ArrowDown, ArrowUp, Plus, X } from "lucide-preact";
import { api, call, withId } from "../api/client";
import { KeyHint, MOD } from "../keys/Keys";
import { submitOnlyOnModEnter } from "../keys/keyboard";
import { Choice } from "../needs/controls";
import { focusOnMount } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/parts";
import { toast, toastFailure } from "../ui/toasts";
import {
  type Draft,
  type EditedStep,
  saving,
  setDraft,
  stepToFocus,
  useQueue,
  wordingOf,
} from "./drafts";
import { StepList } from "./StepList";

const [MAX_STEPS, MAX_TITLE_CHARS, MAX_DETAIL_CHARS] = [100, 200, 4_000];

/** Approve exactly this revision, and nothing that the agent may have written since. */
export const approve = (id: string, revision: number) =>
  call(api.POST("/api/sessions/{id}/queue/approve", { ...withId(id), body: { revision } }));

function focusOnce(field: HTMLElement | null) {
  if (!field) return;
  stepToFocus.current = undefined;
  focusOnMount(field);
}

interface Props {
  sessionId: string;
  draft: Draft;
  act(action: () => Promise<unknown>): void;
}

export function StepEditor({ sessionId, draft, act }: Props) {
  const { data: queue, problem } = useQueue(sessionId);
  const edited = draft.steps;
  const wording = (steps: Draft["base"]) => JSON.stringify(wordingOf(steps));
  const isSaving = saving.value.includes(sessionId);
  const conflict = queue && !isSaving && wording(queue.steps) !== wording(draft.base);

  const setEdited = (steps: EditedStep[]) => setDraft(sessionId, { ...draft, steps });

  function discard() {
    setDraft(sessionId, null);
    if (JSON.stringify(wordingOf(edited)) !== wording(draft.base))
      toast({ text: "Discarded your edits.", undo: () => setDraft(sessionId, draft) });
  }

  const change = (step: EditedStep, fields: Partial<EditedStep>) =>
    setEdited(edited.map((other) => (other === step ? { ...step, ...fields } : other)));

  const move = (step: EditedStep, to: number) =>
    setEdited(edited.filter((other) => other !== step).toSpliced(to, 0, step));

  function add() {
    const key = Math.max(0, ...edited.map((step) => step.key)) + 1;
    stepToFocus.current = key;
    setEdited([...edited, { key, title: "", detail: "" }]);
  }

  async function save(revision: number) {
    const body = { steps: wordingOf(edited), revision };
    saving.value = [...saving.value, sessionId];
    // Saving replaces the request, and with it the card that could have shown a failure.
    try {
      const saved = await call(api.PUT("/api/sessions/{id}/queue", { ...withId(sessionId), body }));
      await approve(sessionId, saved.revision);
      setDraft(sessionId, null);
    } catch (error) {
      toastFailure(error);
    }
    saving.value = saving.value.filter((id) => id !== sessionId);
  }

  return (
    <form
      class="stack"
      inert={isSaving}
      onKeyDown={submitOnlyOnModEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (queue && !conflict && edited.length > 0) act(() => save(queue.revision));
      }}
    >
      <Problem text={problem} />
      {conflict && (
        <>
          <p class="notice" role="alert">
            The steps were changed while you were editing them. They are now:
          </p>
          <StepList steps={queue.steps} />
          <div class="actions" key={queue.revision}>
            <Choice onChoose={discard}>Discard my edits</Choice>
            <Choice onChoose={() => setDraft(sessionId, { ...draft, base: queue.steps })}>
              Keep my version
            </Choice>
          </div>
          <p class="ask">Your version</p>
        </>
      )}
      <ol class="step-editor">
        {edited.map((step, n) => (
          <li key={step.key}>
            <input
              ref={step.key === stepToFocus.current ? focusOnce : undefined}
              required
              maxLength={MAX_TITLE_CHARS}
              aria-label={`Step ${n + 1}`}
              placeholder="Step"
              value={step.title}
              onInput={(event) => change(step, { title: event.currentTarget.value })}
            />
            <textarea
              rows={1}
              maxLength={MAX_DETAIL_CHARS}
              aria-label={`Details of step ${n + 1}`}
              placeholder="Details"
              value={step.detail}
              onInput={(event) => change(step, { detail: event.currentTarget.value })}
            />
            <div class="row">
              <IconButton
                label={`Move step ${n + 1} up`}
                Icon={ArrowUp}
                disabled={n === 0}
                onClick={() => move(step, n - 1)}
              />
              <IconButton
                label={`Move step ${n + 1} down`}
                Icon={ArrowDown}
                disabled={n === edited.length - 1}
                onClick={() => move(step, n + 1)}
              />
              <IconButton
                label={`Remove step ${n + 1}`}
                Icon={X}
                onClick={() => setEdited(edited.toSpliced(n, 1))}
              />
            </div>
          </li>
        ))}
      </ol>
      <div class="actions">
        <button type="submit" class="primary" disabled={!queue || conflict || edited.length === 0}>
          Save and approve <KeyHint keys={`${MOD} Enter`} />
        </button>
        <button type="button" disabled={edited.length >= MAX_STEPS} onClick={add}>
          <Plus /> Add a step
        </button>
        <button type="button" class="quiet" onClick={discard}>
          Cancel
        </button>
      </div>
    </form>
  );
}
