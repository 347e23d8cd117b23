import { resume } from "../agent/resume";
import { api, call, withId } from "../api/client";
import { asText } from "../api/json";
import { needs } from "../state/needs";
import { hasFailedSetup } from "../state/sessions";
import { Exact, visible } from "../text/visible";
import { toastFailure } from "../ui/toasts";
import { Choice, type RequestProps, useAll } from "./controls";

/** A connection that the sandbox refused. */
export function Host({ session, request: { id, input }, answer, act }: RequestProps) {
  const all = useAll();
  const setupFailed = hasFailedSetup(session);
  const offersSetup =
    setupFailed &&
    !needs.value.some(
      ({ request }) =>
        request?.kind === "host" && request.sessionId === session.id && request.id !== id,
    );

  async function allowAndRunSetup() {
    const body = { decision: "allow" } as const;
    await call(api.POST("/api/requests/{id}/answer", { ...withId(id), body }));
    // Use a toast, because the answer has removed this card.
    await resume(session, { setup: true }).catch(toastFailure);
  }

  return (
    <>
      <p class="ask">
        Connect to{" "}
        <code>
          <Exact text={`${input.host}:${input.port}`} />
        </code>
      </p>
      <p class="muted">
        The sandbox refused this connection, because{" "}
        {input.via
          ? `${visible(asText(input.via))} leads to this private address.`
          : "the host is not on its list."}
      </p>
      {setupFailed && (
        <p class="notice">
          This agent's set-up failed, perhaps for that reason.
          {!offersSetup && " Answer for each of its hosts, and then run the set-up again."}
        </p>
      )}
      <div class="actions">
        {offersSetup && (
          <Choice hotkey="a" variant="primary" onChoose={() => act(allowAndRunSetup)}>
            Allow and run set-up again
          </Choice>
        )}
        <Choice
          hotkey={offersSetup ? "s" : "a"}
          variant={offersSetup ? undefined : "primary"}
          onChoose={() => answer({ decision: "allow" })}
        >
          {all ? `Allow${all} for their sessions` : "Allow for this session"}
        </Choice>
        <Choice hotkey="d" onChoose={() => answer({ decision: "deny" })}>
          Keep refusing
        </Choice>
      </div>
    </>
  );
}
