import type { Session } from "../api/types";
import { needs } from "../state/needs";
import { repoName, sessions } from "../state/sessions";
import { matches } from "../text/format";
import { visible } from "../text/visible";
import { ListTools, useListQuery } from "../ui/ListTools";
import { Empty } from "../ui/parts";
import { AgentRow } from "./AgentRow";
import { byRepo, depthIn } from "./grouping";
import { statusLabel } from "./status";

const FILTERS = {
  "": "All",
  blocked: "Needs you",
  running: "Running",
  idle: "Idle",
  done: "Done",
  archived: "Archived",
};

const wordsOf = (s: Session) => [
  s.name,
  repoName(s.repoPath),
  s.branch,
  s.activity,
  statusLabel(s),
  s.asleep ? "asleep" : null,
  s.prompt.slice(0, 2_000),
];

/** Agents by repo. */
export function AgentList() {
  const { query, filter, provider } = useListQuery();
  const waiting = new Set(needs.value.map((need) => need.session));
  const all = [...sessions.value.values()];
  const found = all.filter(
    (s) => (!provider || s.agentProvider === provider) && (!query || matches(query, ...wordsOf(s))),
  );
  const withStatus = (status: string) =>
    found.filter((s) =>
      status && status !== "archived"
        ? status === (waiting.has(s) ? "blocked" : s.status)
        : (s.status === "archived") === Boolean(status),
    );
  const groups = byRepo(withStatus(filter));

  return (
    <div class="agent-list">
      <ListTools
        noun="agents"
        filters={FILTERS}
        providers={all
          .filter((s) => filter === "archived" || !s.archivedAt)
          .map((s) => s.agentProvider)}
        countOf={(status) => withStatus(status).length}
      />
      {groups.map(([repo, members]) => (
        <div key={repo} class="repo">
          <h3 title={repo ?? "Agents that `shepherd watch` follows"}>
            {visible(repoName(repo))} <span class="muted">{members.length}</span>
          </h3>
          <ul>
            {members.map((session) => (
              <AgentRow key={session.id} session={session} depth={depthIn(members, session)} />
            ))}
          </ul>
        </div>
      ))}
      {groups.length === 0 && <Empty title="No agents match" />}
    </div>
  );
}
