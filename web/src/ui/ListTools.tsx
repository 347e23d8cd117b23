import { Search } from "lucide-preact";
import { useRef } from "preact/hooks";
import { useSearchParams } from "wouter-preact";
import { useCommands } from "../keys/commands";
import { KeyHint } from "../keys/Keys";

/** A list's search and filter, which live in the URL. */
export function useListQuery() {
  const [params, setParams] = useSearchParams();
  function set(name: string, value: string) {
    const next = new URLSearchParams(params);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  }
  return { query: params.get("q") ?? "", filter: params.get("status") ?? "", params, set };
}

interface Props {
  noun: string;
  filters: Record<string, string>;
  countOf(filter: string): number;
}

/** The search box and the filters. The list's rows follow it in the same parent. */
export function ListTools({ noun, filters, countOf }: Props) {
  const { query, filter, set } = useListQuery();
  const search = useRef<HTMLInputElement>(null);
  useCommands([{ label: `Search ${noun}`, keys: "/", run: () => search.current?.focus() }]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    const list = search.current?.closest(".list-tools")?.parentElement;
    list?.querySelector<HTMLElement>("[data-item]")?.focus();
  }

  return (
    <div class="list-tools">
      <label class="search">
        <Search />
        <input
          ref={search}
          type="search"
          aria-label={`Search ${noun}`}
          placeholder="Search"
          value={query}
          onInput={(event) => set("q", event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        <KeyHint keys="/" />
      </label>
      <div class="filters">
        {Object.entries(filters).map(([name, label]) => (
          <button
            type="button"
            key={name}
            class="quiet"
            aria-pressed={name === filter}
            onClick={() => set("status", name)}
          >
            {label} <span class="muted">{countOf(name).toLocaleString("en")}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
