import { Link } from "wouter-preact";
import { ProviderTag, StatusLabel } from "../agents/status";
import type { Session } from "../api/types";
import { NodeNote, NodeTag } from "../hosts/marks";
import { PreviewLinks } from "../previews/PreviewLinks";
import { repoName } from "../state/sessions";
import { changesPath } from "../state/shipping";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { memo } from "../ui/memo";
import { Age } from "../ui/parts";
import { Collisions } from "./Collisions";
import { ProgressMark } from "./marks";

/** Agents that have stopped with work to look at, longest wait first. */
export function Ready({ sessions }: { sessions: Session[] }) {
  if (sessions.length === 0) return null;
  return (
    <section class="ready" aria-labelledby="ready">
      <h2 id="ready">
        Ready for review <span class="muted">{sessions.length}</span>
      </h2>
      <ul class="cards">
        {sessions
          .toSorted((a, b) => a.statusSince - b.statusSince)
          .map((session) => (
            <ReadyCard key={session.id} session={session} />
          ))}
      </ul>
    </section>
  );
}

const ReadyCard = memo(({ session }: { session: Session }) => (
  <li class="card ready-card" data-item tabIndex={-1}>
    <p class="row">
      <span class="card-agent clip">{visible(session.name)}</span>
      <span class="muted clip grow">{visible(repoName(session.repoPath))}</span>
      <ProviderTag session={session} />
      <NodeTag session={session} />
      {session.reason === "interrupted" && <StatusLabel session={session} />}
      <Age since={session.statusSince} />
    </p>
    {session.activity && <p class="muted clip">{visible(session.activity)}</p>}
    <NodeNote session={session} />
    <Collisions brief session={session} />
    <PreviewLinks session={session} />
    <p class="row">
      <span class="grow row wrap">
        {count(session.changedFiles ?? 0, "file")} changed
        <ProgressMark session={session} />
      </span>
      <Link href={changesPath(session)} class="button" data-key="o">
        Review and land
      </Link>
    </p>
  </li>
));
