import { Columns3 } from "lucide-preact";
import { Link } from "wouter-preact";
import type { Session } from "../api/types";

export const comparisonPath = (attemptsId: string) => `/attempts/${attemptsId}`;

/** Leads from one attempt at a task to the comparison of them all. */
export function AttemptsLink({ session: { attemptsId, attemptRank } }: { session: Session }) {
  if (!attemptsId) return null;
  return (
    <p class="preview-links attempts-link">
      <Link href={comparisonPath(attemptsId)}>
        <Columns3 /> Compare the attempts
      </Link>
      {attemptRank && <span class="tag">Rank {attemptRank}</span>}
    </p>
  );
}
