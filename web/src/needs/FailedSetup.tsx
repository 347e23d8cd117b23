import { Link } from "wouter-preact";
import { RUN_SETUP, resume, SKIP_SETUP } from "../agent/resume";
import { pathOf } from "../state/sessions";
import { Choice, type RequestProps } from "./controls";

/** An agent that has not started, because the repo's set-up command failed. */
export function FailedSetup({ session, act }: Pick<RequestProps, "session" | "act">) {
  const start = (setup: boolean) => () => act(() => resume(session, { setup }));
  return (
    <>
      <p class="ask">The set-up command failed with exit code {session.exitCode}.</p>
      <p class="muted">Without its set-up, the agent may lack the repo's dependencies.</p>
      <div class="actions">
        <Choice hotkey="a" variant="primary" onChoose={start(true)}>
          {RUN_SETUP}
        </Choice>
        <Choice onChoose={start(false)}>{SKIP_SETUP}</Choice>
        <Link href={`${pathOf(session)}/terminal`} class="button quiet">
          See its output
        </Link>
      </div>
    </>
  );
}
