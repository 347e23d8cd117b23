import { SquareTerminal } from "lucide-preact";
import { api, call } from "../api/client";
import type { Session } from "../api/types";
import { lacks } from "../state/providers";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";

type Command = Session["backgroundCommands"][number];

/** The commands that an agent has left running, each with a button that stops it. */
export function BackgroundCommands({ session }: { session: Session }) {
  if (session.backgroundCommands.length === 0) return null;
  return (
    <ul class="background-commands" aria-label="Background commands">
      {session.backgroundCommands.map((command) => (
        <CommandRow key={command.id} session={session} command={command} />
      ))}
    </ul>
  );
}

function CommandRow({ session, command }: { session: Session; command: Command }) {
  const { busy, problem, run } = useAction();
  const text = visible(command.command);
  const stop = () => {
    const path = { id: session.id, commandId: command.id };
    run(() =>
      call(
        api.POST("/api/sessions/{id}/background-commands/{commandId}/stop", { params: { path } }),
      ),
    );
  };
  return (
    <li>
      <p class="row">
        <SquareTerminal />
        <span class="muted">Running</span>
        <code class="clip grow" title={text}>
          {text}
        </code>
        {!session.external && !lacks(session, "stopCommands") && (
          <button type="button" aria-label={`Stop ${text}`} disabled={busy} onClick={stop}>
            Stop
          </button>
        )}
      </p>
      <Problem text={problem} />
    </li>
  );
}
