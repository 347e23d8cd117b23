import { Server } from "lucide-preact";
import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { changesPath } from "../state/shipping";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";

export function NodeTag({ session: { host, node } }: { session: Session }) {
  if (host !== "nomad") return null;
  return (
    <span class="tag node" title={node ? `It runs on ${visible(node)}` : undefined}>
      <Server /> <span class="clip">{visible(node ?? "No node")}</span>
    </span>
  );
}

/** Says why an agent has no node yet, or that its node or its repo is unreachable. */
export function NodeNote({ session: { host, repoIsGone, statusNote } }: { session: Session }) {
  if ((host !== "nomad" && !repoIsGone) || !statusNote) return null;
  return (
    <p class="notice node-note">
      <Sentence text={statusNote} />
    </p>
  );
}

export function LeftBehind({ session }: { session: Session }) {
  if (session.leftBehind.length === 0) return null;
  return (
    <p class="notice">
      Work came from a node after the agent had gone on without it:
      {session.leftBehind.map((head) => (
        <span key={head}>
          {" "}
          <Link href={`${changesPath(session)}?head=${head}`}>{head.slice(0, 8)}</Link>
        </span>
      ))}
    </p>
  );
}
