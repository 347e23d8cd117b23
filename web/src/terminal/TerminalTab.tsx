import { RUN_SETUP, resume, SKIP_SETUP } from "../agent/resume";
import type { Session } from "../api/types";
import { lacks } from "../state/providers";
import { hasEnded, hasFailedSetup } from "../state/sessions";
import { useAction, useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { fetchScreen } from "./screen";

export function TerminalTab({ session }: { session: Session }) {
  return hasEnded(session) ? <LastScreen session={session} /> : <OnDemand session={session} />;
}

/** xterm.js is larger than the rest of the dashboard, so it is fetched only when it is shown. */
function OnDemand({ session }: { session: Session }) {
  const { data, problem } = useFetched("xterm", () => import("./LiveTerminal"));
  if (data) return <data.LiveTerminal id={session.id} />;
  return (
    <div class="panel">
      <Problem text={problem && "The terminal could not be loaded. Reload the page."} />
    </div>
  );
}

function LastScreen({ session }: { session: Session }) {
  const { data, problem } = useFetched(session.id, () => fetchScreen(session.id));
  const archived = session.status === "archived";
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="panel" aria-label="Last screen" tabIndex={0}>
      {hasFailedSetup(session) ? (
        <SetupChoice session={session} />
      ) : (
        <Empty title={archived ? "This agent is archived" : "This agent has ended"}>
          {archived ? "Restore" : "Resume"} it to{" "}
          {lacks(session, "resume")
            ? "start a new conversation in its workspace"
            : "go on with the same conversation"}
          .
        </Empty>
      )}
      {!archived && <Problem text={problem} />}
      {data?.text && <pre class="last-screen">{data.text}</pre>}
    </section>
  );
}

function SetupChoice({ session }: { session: Session }) {
  const { run, busy, problem } = useAction();
  const start = (setup: boolean) => () => run(() => resume(session, { setup }));
  return (
    <Empty title="This agent's set-up failed">
      <div class="actions setup-choice">
        <button type="button" class="primary" disabled={busy} onClick={start(true)}>
          {RUN_SETUP}
        </button>
        <button type="button" disabled={busy} onClick={start(false)}>
          {SKIP_SETUP}
        </button>
      </div>
      <Problem text={problem} />
    </Empty>
  );
}
