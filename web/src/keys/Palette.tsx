import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { StatusIcon, statusLabel } from "../agents/status";
import type { Schemas, Session } from "../api/types";
import { pathOf, repoName, sessions, unarchived } from "../state/sessions";
import { matches, moment } from "../text/format";
import { visible } from "../text/visible";
import { Modal } from "../ui/Modal";
import { availableCommands, type Command } from "./commands";
import { KeyHint } from "./Keys";
import { useSearch } from "./useSearch";

const MAX_SHOWN = 50;
const MAX_ARCHIVED = 5;

interface Entry extends Command {
  icon?: ComponentChildren;
  detail?: string;
  /** For a hit, its text in pieces, of which every second one is a match. */
  snippet?: string[];
}

function agentEntries(shown: Session[]): Entry[] {
  return shown.map((session) => ({
    label: visible(session.name),
    icon: <StatusIcon session={session} />,
    detail: `${visible(repoName(session.repoPath))} · ${statusLabel(session)}`,
    run: () => navigate(pathOf(session)),
  }));
}

function hitEntry(hit: Schemas["SearchHit"]): Entry {
  const about = [hit.kind, repoName(hit.repoPath), hit.archived && "archived", moment(hit.at)];
  const tab = hit.kind === "file" ? "changes" : "conversation";
  const place = hit.seq ? `timeline?event=${hit.seq}` : tab;
  return {
    label: visible(hit.sessionName),
    detail: visible(about.filter(Boolean).join(" · ")),
    snippet: hit.snippetParts.map(visible),
    run: () => navigate(`/agents/${hit.sessionId}/${place}`),
  };
}

export function Palette({ onClose }: { onClose(): void }) {
  const [query, setQuery] = useState("");
  const [chosen, setChosen] = useState(0);
  const [commands, agents, archived] = useMemo(() => {
    const past = [...sessions.peek().values()].filter(({ status }) => status === "archived");
    return [availableCommands(), agentEntries(unarchived.peek()), agentEntries(past.reverse())];
  }, []);
  // Archived agents match by name alone, so that a repo's name does not bring up hundreds.
  const recalled = archived.filter(({ label }) => matches(query, label)).slice(0, MAX_ARCHIVED);
  const entries: Entry[] = query ? [...agents, ...commands, ...recalled] : [...commands, ...agents];
  const { hits, hasMore, problem, isPending, isIndexing } = useSearch(query);
  const named = entries.filter((e) => matches(query, e.label, e.detail)).slice(0, MAX_SHOWN);
  const found = [...named, ...hits.map(hitEntry)]; // Hits come last, so that they move no entry.
  const remarks = [
    found.length === 0 && (problem ?? (isPending ? "Searching…" : "Nothing matches.")),
    hasMore && "There are older hits too. Add a word to narrow the search.",
    isIndexing && "Hits may be missing, because Shepherd is still indexing.",
  ].filter(Boolean);

  useLayoutEffect(() => {
    document.getElementById(`entry-${chosen}`)?.scrollIntoView({ block: "nearest" });
  }, [chosen]);

  function run(entry: Entry | undefined) {
    if (!entry) return;
    onClose();
    setTimeout(entry.run); // After the dialog has given the focus back.
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (step !== undefined) setChosen((chosen + step) % found.length || 0);
    else if (event.key === "Enter") run(found[chosen]);
    else return;
    event.preventDefault();
  }

  return (
    <Modal label="Command palette" onClose={onClose}>
      <input
        class="palette-input"
        role="combobox"
        aria-label="Find an agent or a command, or search"
        aria-expanded={found.length > 0}
        aria-controls="entries"
        aria-activedescendant={found.length ? `entry-${chosen}` : undefined}
        placeholder="Find an agent, a command or any text…"
        value={query}
        onInput={(event) => {
          setQuery(event.currentTarget.value);
          setChosen(0);
        }}
        onKeyDown={onKeyDown}
      />
      <div
        id="entries"
        class="palette-list"
        role="listbox"
        aria-label="Results"
        hidden={!found.length}
      >
        {found.map((entry, n) => (
          <button
            type="button"
            key={n}
            id={`entry-${n}`}
            class={entry.snippet && "hit"}
            role="option"
            tabIndex={-1}
            aria-selected={n === chosen}
            onPointerMove={() => setChosen(n)}
            onClick={() => run(entry)}
          >
            {entry.icon}
            <span class="clip">{entry.label}</span>
            <span class="muted clip grow">{entry.detail}</span>
            {entry.keys && <KeyHint keys={entry.keys} />}
            {entry.snippet && (
              <span class="clip snippet">
                {entry.snippet.map((part, n) => (n % 2 ? <strong key={n}>{part}</strong> : part))}
              </span>
            )}
          </button>
        ))}
      </div>
      {remarks.length > 0 && (
        <p class="dialog-body muted" role="status">
          {remarks.join(" ")}
        </p>
      )}
    </Modal>
  );
}
