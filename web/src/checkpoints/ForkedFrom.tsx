import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { pathOf, sessions } from "../state/sessions";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";

/** The session that a fork came from, as a row of its details. */
export function ForkedFrom({ session: { forkedFrom, startedFrom } }: { session: Session }) {
  const parent = sessions.value.get(forkedFrom?.sessionId ?? "");
  return (
    <div>
      <dt>Forked from</dt>
      <dd>
        <p>
          {parent ? <Link href={pathOf(parent)}>{visible(parent.name)}</Link> : "A removed agent"},{" "}
          {forkedFrom?.turn ? `after turn ${forkedFrom.turn}` : "at its start"}
        </p>
        {startedFrom?.notes.map((note) => (
          <p key={note} class="muted">
            <Sentence text={note} />
          </p>
        ))}
      </dd>
    </div>
  );
}
