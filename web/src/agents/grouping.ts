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
  for (const [repo, group] of groups) groups.set(repo, underLeads(group));
  return [...groups].sort(
    ([a], [b]) => Number(a === null) - Number(b === null) || repoName(a).localeCompare(repoName(b)),
  );
}

/** Put the sessions of each lead's tasks right after it. */
function underLeads(group: Session[]): Session[] {
  const withTasks = (session: Session): Session[] => [
    session,
    ...(session.canDelegate ? group.filter((s) => s.leadId === session.id).flatMap(withTasks) : []),
  ];
  return group.filter((session) => !leadIn(group, session)).flatMap(withTasks);
}

const leadIn = (group: Session[], { leadId }: Session) =>
  leadId ? group.find(({ id }) => id === leadId) : undefined;

/** How many leads a session is listed under. A lead that a filter leaves out does not count. */
export function depthIn(group: Session[], session: Session): number {
  const lead = leadIn(group, session);
  return lead ? depthIn(group, lead) + 1 : 0;
}
