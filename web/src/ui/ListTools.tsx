import { Search } from "lucide-preact";
import { useRef } from "preact/hooks";
import { useSearchParams } from "wouter-preact";
import { useCommands } from "../keys/commands";
import { KeyHint } from "../keys/Keys";
import { providerTitle } from "../state/providers";
import { visible } from "../text/visible";

/** A list's search and filter, which live in the URL. */
export function useListQuery() {
  const [params, setParams] = useSearchParams();
  function set(name: string, value: string) {
    const next = new URLSearchParams(params);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  }
  const get = (name: string) => params.get(name) ?? "";
  return { query: get("q"), filter: get("status"), provider: get("agent"), params, set };
}

interface Props {
  noun: string;
  filters: Record<string, string>;
  /** The provider of each row. They can be filtered on if they differ. */
  providers: string[];
  countOf(filter: string): number;
}

/** The search box and the filters. The list's rows follow it in the same parent. */
export function ListTools({ noun, filters, providers, countOf }: Props) {
  const { query, filter, provider, set } = useListQuery();
  const names = [...new Set([...providers, provider])].filter(Boolean).sort();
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
      {(names.length > 1 || provider) && (
        <select
          aria-label="Agent CLI"
          value={provider}
          onInput={(event) => set("agent", event.currentTarget.value)}
        >
          <option value="">Any CLI</option>
          {names.map((name) => (
            <option key={name} value={name}>
              {visible(providerTitle(name))}
            </option>
          ))}
        </select>
      )}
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
