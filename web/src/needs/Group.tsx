import { Link } from "wouter-preact";
import { type Need, separate } from "../state/needs";
import { pathOf } from "../state/sessions";
import { visible } from "../text/visible";

/** The agents that share a card. */
export function Group({ members }: { members: Need[] }) {
  const ids = members.flatMap(({ request }) => request?.id ?? []);
  return (
    <div class="group">
      <ul aria-label="Asked by">
        {members.map(({ session, request }) => (
          <li key={request?.id}>
            <Link href={pathOf(session)}>{visible(session.name)}</Link>
            {request?.agentId && <span class="muted"> (a sub-agent)</span>}
          </li>
        ))}
      </ul>
      <button type="button" class="link" data-key="x" onClick={() => separate(ids)}>
        Answer separately
      </button>
    </div>
  );
}
