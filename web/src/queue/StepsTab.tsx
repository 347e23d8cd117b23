import { useEffect, useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Session, Step } from "../api/types";
import { onFrame } from "../state/stream";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { approve, StepEditor } from "./StepEditor";
import { STEP_STATES, StepList } from "./StepList";

export function StepsTab({ session: { id, queue: progress, status } }: { session: Session }) {
  const queue = useFetched(id, () => call(api.GET("/api/sessions/{id}/queue", withId(id))));
  const { run, busy, problem } = useAction();
  const [editing, setEditing] = useState(false);
  useEffect(
    () => onFrame("queue:update", ({ sessionId }) => sessionId === id && queue.reload()),
    [id],
  );
  const { steps = [], approved = false, revision = 0 } = queue.data ?? {};
  const changeable = status !== "archived";

  function mark(stepId: string, status: Step["status"]) {
    const options = { params: { path: { id, stepId } }, body: { status } };
    void run(() => call(api.POST("/api/sessions/{id}/queue/steps/{stepId}", options)));
  }

  const control = (step: Step) => (
    <select
      aria-label={`Status of ${visible(step.title)}`}
      value={step.status}
      onChange={(event) => mark(step.id, event.currentTarget.value as Step["status"])}
    >
      {Object.entries(STEP_STATES).map(([value, { label }]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );

  return (
    <section class="panel" aria-label="Steps">
      <div class="stack narrow">
        <Problem text={queue.problem ?? problem} />
        {queue.data && steps.length === 0 && (
          <Empty title="No steps yet">
            The agent writes its steps here, and changes no file until you approve them.
          </Empty>
        )}
        {editing && (
          <StepEditor sessionId={id} steps={steps} act={run} onClose={() => setEditing(false)} />
        )}
        {!editing && steps.length > 0 && (
          <>
            <div class="row">
              <p class="ask grow">
                {approved ? `${progress?.done} of ${steps.length} done` : "Not approved yet"}
              </p>
              {changeable && (
                <button type="button" onClick={() => setEditing(true)}>
                  Edit
                </button>
              )}
              {changeable && !approved && (
                <button
                  type="button"
                  class="primary"
                  disabled={busy}
                  onClick={() => run(() => approve(id, revision))}
                >
                  Approve
                </button>
              )}
            </div>
            <StepList steps={steps} control={approved && changeable ? control : undefined} />
          </>
        )}
      </div>
    </section>
  );
}
