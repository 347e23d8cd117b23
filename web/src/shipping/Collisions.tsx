import { signal } from "@preact/signals";
import { Zap } from "lucide-preact";
import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Collision, Session } from "../api/types";
import { announceMessage, outcomes } from "../state/messages";
import { sessions } from "../state/sessions";
import { changesPath, collisionsOf } from "../state/shipping";
import { baseName } from "../text/format";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";

const MAX_NAMED = 4;
const MAX_LINES = 3;
const MAX_AGENTS = 2;

/** Names the other sessions of a collision, or the base if there are none. */
function Others({ collision, session, brief }: Props & { collision: Collision }) {
  const ids = collision.sessionIds.filter((id) => id !== session.id);
  if (ids.length === 0) return <>{visible(baseName(session.baseBranch ?? "its base"))}</>;
  return (
    <>
      {ids.slice(0, MAX_AGENTS).map((id, n) => {
        const other = sessions.value.get(id);
        const name = visible(other?.name ?? "another agent");
        return (
          <span key={id}>
            {n > 0 && (ids.length === MAX_AGENTS ? " and " : ", ")}
            {other && !brief ? <Link href={changesPath(other)}>{name}</Link> : name}
          </span>
        );
      })}
      {ids.length > MAX_AGENTS && ` and ${ids.length - MAX_AGENTS} more`}
    </>
  );
}

export function FileNames({ files }: { files: string[] }) {
  return (
    <span title={visible(files.slice(0, 50).join("\n"))}>
      {files.slice(0, MAX_NAMED).map((path, n) => (
        <span key={path}>
          {n > 0 && ", "}
          <code>{visible(path)}</code>
        </span>
      ))}
      {files.length > MAX_NAMED && ` and ${files.length - MAX_NAMED} more`}
    </span>
  );
}

/** For each agent, the last collisions that this page sent it a message about. */
const notified = signal<Record<string, { about: string; messageId: string }>>({});

interface Props {
  session: Session;
  /** Show a single muted line, for a row or a card. */
  brief?: boolean;
}

export function Collisions({ session, brief }: Props) {
  const found = collisionsOf(session.id);
  const { run, busy, problem } = useAction();
  if (found.length === 0) return null;
  const about = JSON.stringify(found);
  const last = notified.value[session.id];
  const state = last?.about === about ? outcomes.value[last.messageId]?.state : undefined;
  const progress = state === "delivered" ? "Told" : state === "queued" ? "Queued" : undefined;
  const tell = () =>
    run(async () => {
      const { messageId } = await call(
        api.POST("/api/sessions/{id}/collisions/tell", withId(session.id)),
      );
      announceMessage(session, messageId, "the collisions");
      notified.value = { ...notified.value, [session.id]: { about, messageId } };
    });
  return (
    <div class={brief ? "collision brief" : "collision notice"}>
      <Zap />
      <div class="grow">
        {found.slice(0, MAX_LINES).map((collision) => (
          <p key={collision.sessionIds.join()}>
            Collides with <Others collision={collision} session={session} brief={brief} /> in{" "}
            <FileNames files={collision.files} />
          </p>
        ))}
        {found.length > MAX_LINES && <p>And {found.length - MAX_LINES} more.</p>}
        <Problem text={problem} />
      </div>
      <button
        type="button"
        class={brief ? "link" : undefined}
        disabled={busy || Boolean(progress)}
        onClick={tell}
      >
        {progress ?? "Tell the agent"}
      </button>
    </div>
  );
}
