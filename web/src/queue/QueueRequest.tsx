import type { Step } from "../api/types";
import { Choice, Decision, type RequestProps } from "../needs/controls";
import { PlanReview } from "../shipping/Findings";
import { visible } from "../text/visible";
import { openStepsTab, startDraft, stepsDraftOf } from "./drafts";
import { StepEditor } from "./StepEditor";
import { StepList } from "./StepList";

/** Steps that need approval, or that the agent has left unfinished. */
export function QueueRequest({ session, request, answer, act }: RequestProps) {
  const draft = stepsDraftOf(session.id).value;
  const steps = request.input.steps as Step[]; // The server has checked them.
  const stopped = request.input.why === "stopped";
  if (draft && !stopped) {
    return openStepsTab.value === session.id ? (
      <p class="ask">You are editing its steps. Approve them in the editor, or cancel the edit.</p>
    ) : (
      <StepEditor sessionId={session.id} draft={draft} act={act} />
    );
  }
  const yes = (
    <Choice hotkey="a" variant="primary" onChoose={() => answer({ decision: "allow" })}>
      {stopped ? "Go on" : "Approve"}
    </Choice>
  );
  return (
    <>
      <p class="ask">{visible(request.summary)}</p>
      {stopped && session.activity && <p class="muted">{visible(session.activity)}</p>}
      <StepList steps={steps} />
      <PlanReview review={request.input.review} />
      {stopped ? (
        <Decision answer={answer} deny="Dismiss" withReason="Reply">
          {yes}
        </Decision>
      ) : (
        <Decision answer={answer} deny="Reject" withReason="Ask for changes">
          {yes}
          <Choice hotkey="e" harmless onChoose={() => startDraft(session.id, steps)}>
            Edit the steps
          </Choice>
        </Decision>
      )}
    </>
  );
}
