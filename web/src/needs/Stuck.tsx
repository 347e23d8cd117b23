import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { pathOf } from "../state/sessions";
import { LongText } from "../text/LongText";
import { Choice } from "./controls";

const EXPLANATIONS: Record<string, string> = {
  error: "The turn ended with an error.",
  limit: "The account has reached a usage limit. The agent goes on after the reset.",
  stalled: "It has shown no progress for a while.",
};

interface Props {
  session: Session;
  act(action: () => Promise<unknown>): void;
}

/** An agent that has no open request, but cannot continue. */
export function Stuck({ session, act }: Props) {
  const target = withId(session.id);
  const body = { text: "Please try again and continue." };
  const retry = () => call(api.POST("/api/sessions/{id}/reply", { ...target, body }));
  const interrupt = () => call(api.POST("/api/sessions/{id}/interrupt", target));
  const stalled = session.reason === "stalled";
  return (
    <>
      <p class="ask">{EXPLANATIONS[session.reason]}</p>
      {session.activity && <LongText text={session.activity} />}
      {!session.external && (
        <div class="actions">
          {session.queuedMessages > 0 && !stalled ? (
            <span class="muted">A message is on its way to it.</span>
          ) : (
            <Choice hotkey="a" variant="primary" onChoose={() => act(stalled ? interrupt : retry)}>
              {stalled ? "Interrupt" : "Retry"}
            </Choice>
          )}
          <Link href={`${pathOf(session)}/terminal`} class="button quiet">
            Open the terminal
          </Link>
        </div>
      )}
    </>
  );
}
