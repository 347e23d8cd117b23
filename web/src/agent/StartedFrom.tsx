import type { Session } from "../api/types";
import { visible } from "../text/visible";
import { ExternalLink } from "../ui/ExternalLink";
import { Sentence } from "../ui/parts";

/** The existing work that a session was given, as a row of its details. */
export function StartedFrom({ from }: { from: NonNullable<Session["startedFrom"]> }) {
  const { pullRequest: pull, branch, changes, conversationId, notes } = from;
  return (
    <div>
      <dt>Brought in</dt>
      <dd>
        {pull && (
          <p>
            <ExternalLink url={pull.url}>
              #{pull.number} {visible(pull.title)}
            </ExternalLink>
          </p>
        )}
        {branch && <p>The branch {visible(branch)}</p>}
        {conversationId && <p>The conversation {visible(conversationId.slice(0, 8))}</p>}
        {changes && <p>Your uncommitted changes</p>}
        {!(pull || branch || conversationId || changes) && (
          <p>The commit {from.commit.slice(0, 8)}</p>
        )}
        {notes.map((note) => (
          <p key={note} class="muted">
            <Sentence text={note} />
          </p>
        ))}
      </dd>
    </div>
  );
}
