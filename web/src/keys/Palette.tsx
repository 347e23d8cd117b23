import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { StatusIcon, statusLabel } from "../agents/status";
import { pathOf, repoName, unarchived } from "../state/sessions";
import { matches } from "../text/format";
import { visible } from "../text/visible";
import { Modal } from "../ui/Modal";
import { availableCommands, type Command } from "./commands";
import { KeyHint } from "./Keys";

const MAX_SHOWN = 50;

interface Entry extends Command {
  icon?: ComponentChildren;
  detail?: string;
}

function agentEntries(): Entry[] {
  return unarchived.peek().map((session) => ({
    label: visible(session.name),
    icon: <StatusIcon session={session} />,
    detail: `${visible(repoName(session.repoPath))} · ${statusLabel(session)}`,
    run: () => navigate(pathOf(session)),
  }));
}

export function Palette({ onClose }: { onClose(): void }) {
  const [query, setQuery] = useState("");
  const [chosen, setChosen] = useState(0);
  const [commands, agents] = useMemo(() => [availableCommands(), agentEntries()], []);
  const entries: Entry[] = query ? [...agents, ...commands] : [...commands, ...agents];
  const found = entries.filter((e) => matches(query, e.label, e.detail)).slice(0, MAX_SHOWN);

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
        aria-label="Find an agent or a command"
        aria-expanded={found.length > 0}
        aria-controls="entries"
        aria-activedescendant={found.length ? `entry-${chosen}` : undefined}
        placeholder="Find an agent or a command…"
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
          </button>
        ))}
      </div>
      {found.length === 0 && <p class="dialog-body muted">Nothing matches.</p>}
    </Modal>
  );
}
