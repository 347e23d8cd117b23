import { Link } from "wouter-preact";
import { sessions } from "../state/sessions";
import { changesPath } from "../state/shipping";
import { visible } from "../text/visible";

interface Props {
  ids: string[];
  /** Link each name to that agent's changes. */
  linked?: boolean;
  /** How many to name. The rest are counted. */
  limit?: number;
}

/** Names some agents within a sentence. */
export function AgentNames({ ids, linked, limit = ids.length }: Props) {
  return (
    <>
      {ids.slice(0, limit).map((id, n) => {
        const session = sessions.value.get(id);
        const name = visible(session?.name ?? "another agent");
        return (
          <span key={id}>
            {n > 0 && (n === ids.length - 1 ? " and " : ", ")}
            {session && linked ? <Link href={changesPath(session)}>{name}</Link> : name}
          </span>
        );
      })}
      {ids.length > limit && ` and ${ids.length - limit} more`}
    </>
  );
}
