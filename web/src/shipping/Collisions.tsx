import { signal } from "@preact/signals";
import { Zap } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Collision, Session } from "../api/types";
import { announceMessage, outcomes } from "../state/messages";
import { collisionsOf } from "../state/shipping";
import { baseName } from "../text/format";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { RunDialog, type ShownRun } from "../verification/RunOutput";
import { AgentNames } from "./AgentNames";

const MAX_NAMED = 4;
const MAX_LINES = 3;
const MAX_AGENTS = 2;

/** Names the other sessions of a collision, or the base if there are none. */
function Others({ collision, session, brief }: Props & { collision: Collision }) {
  const ids = collision.sessionIds.filter((id) => id !== session.id);
  if (ids.length === 0) return <>{visible(baseName(session.baseBranch ?? "its base"))}</>;
  // Work that fails together has no files to point to, so all of it is named.
  const limit = collision.kind === "tests" ? undefined : MAX_AGENTS;
  return <AgentNames ids={ids} linked={!brief} limit={limit} />;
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
  // Only a few are listed, and failing tests come first because no diff reveals them.
  const found = collisionsOf(session.id).toSorted(
    (a, b) => Number(b.kind === "tests") - Number(a.kind === "tests"),
  );
  const [shown, setShown] = useState<ShownRun>();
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

  function line(collision: Collision) {
    const { kind, sessionIds, files, runId } = collision;
    const others = <Others collision={collision} session={session} brief={brief} />;
    const title = "The tests that fail together";
    return kind === "tests" ? (
      <p key={`tests ${sessionIds}`}>
        Fails the tests together with {others}.{" "}
        {runId && (
          <button type="button" class="link" onClick={() => setShown({ id: runId, title })}>
            Test output
          </button>
        )}
      </p>
    ) : (
      <p key={sessionIds.join()}>
        Collides with {others} in <FileNames files={files} />
      </p>
    );
  }

  return (
    <>
      <div class={brief ? "collision brief" : "collision notice"}>
        <Zap />
        <div class="grow">
          {found.slice(0, MAX_LINES).map(line)}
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
      {shown && <RunDialog run={shown} onClose={() => setShown(undefined)} />}
    </>
  );
}
