import { useLayoutEffect } from "preact/hooks";
import { api, call } from "../api/client";
import type { Session, Step } from "../api/types";
import { Choice, Locked } from "../needs/controls";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { openStepsTab, startDraft, stepsDraftOf, useQueue } from "./drafts";
import { approve, StepEditor } from "./StepEditor";
import { STEP_STATES, StepList } from "./StepList";

export function StepsTab({ session: { id, queue: progress, status } }: { session: Session }) {
  const queue = useQueue(id);
  const { run, busy, problem } = useAction();
  const draft = stepsDraftOf(id).value;
  useLayoutEffect(() => {
    openStepsTab.value = id;
    return () => {
      openStepsTab.value = undefined;
    };
  }, [id]);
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
        {draft && <StepEditor sessionId={id} draft={draft} act={run} />}
        {!draft && steps.length > 0 && (
          <>
            <div class="row">
              <p class="ask grow">
                {approved ? `${progress?.done} of ${steps.length} done` : "Not approved yet"}
              </p>
              {changeable && (
                <button type="button" onClick={() => startDraft(id, steps)}>
                  Edit
                </button>
              )}
              {changeable && !approved && (
                <Locked.Provider value={busy}>
                  {/* New steps get a new button, which takes no click for a moment. */}
                  <Choice
                    key={revision}
                    variant="primary"
                    onChoose={() => run(() => approve(id, revision))}
                  >
                    Approve
                  </Choice>
                </Locked.Provider>
              )}
            </div>
            <StepList steps={steps} control={approved && changeable ? control : undefined} />
          </>
        )}
      </div>
    </section>
  );
}
