import { Moon } from "lucide-preact";
import { RUN_SETUP, resume, SKIP_SETUP } from "../agent/resume";
import { fallingAsleep, wake } from "../agent/sleep";
import type { Session } from "../api/types";
import { lacks } from "../state/providers";
import { hasEnded, hasFailedSetup } from "../state/sessions";
import { useAction, useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { fetchScreen } from "./screen";

export function TerminalTab({ session }: { session: Session }) {
  if (hasEnded(session) || session.asleep) return <LastScreen session={session} />;
  if (fallingAsleep.value === session.id) return <p class="panel empty">Going to sleep…</p>;
  return <OnDemand session={session} />;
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
      {session.asleep ? (
        <Asleep session={session} />
      ) : hasFailedSetup(session) ? (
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

function Asleep({ session }: { session: Session }) {
  const { run, busy, problem } = useAction();
  return (
    <div class="stack asleep">
      <div class="row">
        <Moon class="muted" />
        <p class="grow muted">This agent is asleep, and this was its last screen.</p>
        <button type="button" disabled={busy} onClick={() => run(() => wake(session))}>
          Wake it
        </button>
      </div>
      <Problem text={problem} />
    </div>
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
