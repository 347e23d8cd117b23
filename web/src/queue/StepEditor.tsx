import { ArrowDown, ArrowUp, Plus, X } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Step } from "../api/types";
import { focusOnMount } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { toastFailure } from "../ui/toasts";

const [MAX_STEPS, MAX_TITLE_CHARS, MAX_DETAIL_CHARS] = [100, 200, 4_000];

interface Edited {
  key: number;
  id?: string;
  title: string;
  detail: string;
}

/** Approve what the server took, and nothing that the agent may have written since. */
export const approve = (id: string, revision: number) =>
  call(api.POST("/api/sessions/{id}/queue/approve", { ...withId(id), body: { revision } }));

interface Props {
  sessionId: string;
  steps: Step[];
  act(action: () => Promise<unknown>): void;
  onClose(): void;
}

export function StepEditor({ sessionId, steps, act, onClose }: Props) {
  const [edited, setEdited] = useState<Edited[]>(() =>
    steps.map(({ id, title, detail }, key) => ({ key, id, title, detail })),
  );
  const nextKey = useRef(steps.length);

  const change = (step: Edited, fields: Partial<Edited>) =>
    setEdited(edited.map((other) => (other === step ? { ...step, ...fields } : other)));

  const move = (step: Edited, to: number) =>
    setEdited(edited.filter((other) => other !== step).toSpliced(to, 0, step));

  async function save() {
    const body = { steps: edited.map(({ id, title, detail }) => ({ id, title, detail })) };
    const saved = await call(api.PUT("/api/sessions/{id}/queue", { ...withId(sessionId), body }));
    // Saving replaces the request, and with it the card that could have shown a failure.
    await approve(sessionId, saved.revision).catch(toastFailure);
    onClose();
  }

  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        act(save);
      }}
    >
      <ol class="step-editor">
        {edited.map((step, n) => (
          <li key={step.key}>
            <input
              ref={step.id === undefined || step.key === 0 ? focusOnMount : undefined}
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
        <button type="submit" class="primary" disabled={edited.length === 0}>
          Save and approve
        </button>
        <button
          type="button"
          disabled={edited.length >= MAX_STEPS}
          onClick={() => setEdited([...edited, { key: nextKey.current++, title: "", detail: "" }])}
        >
          <Plus /> Add a step
        </button>
        <button type="button" class="quiet" onClick={onClose}>
          Cancel
        </button>
      </div>
    </form>
  );
}
