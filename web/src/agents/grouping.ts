import type { Session } from "../api/types";
import { repoName } from "../state/sessions";

/** Group by repo. The order never depends on status, so that rows do not move under the pointer. */
export function byRepo(sessions: Session[]): [repo: string | null, Session[]][] {
  const groups = new Map<string | null, Session[]>();
  for (const session of sessions) {
    const group = groups.get(session.repoPath) ?? [];
    group.push(session);
    groups.set(session.repoPath, group);
  }
  return [...groups].sort(
    ([a], [b]) => Number(a === null) - Number(b === null) || repoName(a).localeCompare(repoName(b)),
  );
}
