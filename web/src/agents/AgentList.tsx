import { Search } from "lucide-preact";
import { useRef } from "preact/hooks";
import { useSearchParams } from "wouter-preact";
import type { Session } from "../api/types";
import { useCommands } from "../keys/commands";
import { KeyHint } from "../keys/Keys";
import { needs } from "../state/needs";
import { repoName, sessions } from "../state/sessions";
import { matches } from "../text/format";
import { visible } from "../text/visible";
import { Empty } from "../ui/parts";
import { AgentRow } from "./AgentRow";
import { byRepo } from "./grouping";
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
  s.prompt.slice(0, 2_000),
];

/** Agents by repo. The search and the filter live in the URL. */
export function AgentList() {
  const [params, setParams] = useSearchParams();
  const list = useRef<HTMLDivElement>(null);
  const search = useRef<HTMLInputElement>(null);
  useCommands([{ label: "Search agents", keys: "/", run: () => search.current?.focus() }]);

  const query = params.get("q") ?? "";
  const filter = params.get("status") ?? "";
  const waiting = new Set(needs.value.map((need) => need.session));
  const all = [...sessions.value.values()];
  const found = query ? all.filter((session) => matches(query, ...wordsOf(session))) : all;
  const having = (status: string) =>
    found.filter((s) =>
      status ? status === (waiting.has(s) ? "blocked" : s.status) : s.status !== "archived",
    );
  const groups = byRepo(having(filter));

  function set(name: string, value: string) {
    const next = new URLSearchParams(params);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    list.current?.querySelector<HTMLElement>("[data-item]")?.focus();
  }

  return (
    <div class="agent-list" ref={list}>
      <div class="list-tools">
        <label class="search">
          <Search />
          <input
            ref={search}
            type="search"
            aria-label="Search agents"
            placeholder="Search"
            value={query}
            onInput={(event) => set("q", event.currentTarget.value)}
            onKeyDown={onKeyDown}
          />
          <KeyHint keys="/" />
        </label>
        <div class="filters">
          {Object.entries(FILTERS).map(([status, label]) => (
            <button
              type="button"
              key={status}
              class="quiet"
              aria-pressed={status === filter}
              onClick={() => set("status", status)}
            >
              {label} <span class="muted">{having(status).length}</span>
            </button>
          ))}
        </div>
      </div>
      {groups.map(([repo, members]) => (
        <div key={repo} class="repo">
          <h3 title={repo ?? "Agents that `shepherd watch` follows"}>
            {visible(repoName(repo))} <span class="muted">{members.length}</span>
          </h3>
          <ul>
            {members.map((session) => (
              <AgentRow key={session.id} session={session} />
            ))}
          </ul>
        </div>
      ))}
      {groups.length === 0 && <Empty title="No agents match" />}
    </div>
  );
}
