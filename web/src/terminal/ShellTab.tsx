import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { isWide } from "../state/device";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { LiveTerminal } from "./LiveTerminal";
import { TerminalTab } from "./TerminalTab";

// It is off at first, because a narrower view also narrows the agent's terminal.
const showsAgent = signal(false);

export function ShellTab({ session }: { session: Session }) {
  return (
    <>
      {isWide.value && (
        <label class="terminal-mode">
          <input
            type="checkbox"
            checked={showsAgent.value}
            onChange={(event) => {
              showsAgent.value = event.currentTarget.checked;
            }}
          />
          Show the agent's terminal beside the shell
        </label>
      )}
      <div class="terminal-pair">
        {isWide.value && showsAgent.value && <TerminalTab session={session} />}
        <Shell id={session.id} />
      </div>
    </>
  );
}

/** Showing it starts the session's shell, or joins the one that is running. */
function Shell({ id }: { id: string }) {
  const [starts, setStarts] = useState(0);
  const { run, busy, problem } = useAction();
  const start = () =>
    run(async () => {
      await call(api.POST("/api/sessions/{id}/shell", withId(id)));
      setStarts((n) => n + 1);
    });
  useEffect(() => void start(), [id]);

  if (problem || starts === 0) {
    return (
      <div class="panel stack">
        <Problem text={problem} />
        {problem ? (
          <div class="actions">
            <button type="button" onClick={start}>
              Try again
            </button>
          </div>
        ) : (
          <p class="empty">Starting the shell…</p>
        )}
      </div>
    );
  }
  const offer = (
    <p class="terminal-mode" role="status">
      <span class="grow">The shell has ended.</span>
      <button type="button" class="primary" disabled={busy} onClick={start}>
        Start it again
      </button>
    </p>
  );
  return <LiveTerminal key={starts} id={id} isShell whenEnded={offer} />;
}
