import { useState } from "preact/hooks";
import { api, call } from "../api/client";
import { useDebounced, useFetched } from "../ui/hooks";

const MIN_CHARS = 2;
const MAX_HITS = 20;
const MAX_FILE_HITS = 10;
const DELAY_MS = 150;

/** Changed files come first, because the commands that name a file would crowd them out. */
async function search(q: string) {
  const find = (limit: number, kind?: "file") =>
    call(api.GET("/api/search", { params: { query: { q, kind, limit: limit + 1 } } }));
  const [files, all] = await Promise.all([find(MAX_FILE_HITS, "file"), find(MAX_HITS)]);
  const others = all.slice(0, MAX_HITS).filter(({ kind }) => kind !== "file");
  return {
    hits: [...files.slice(0, MAX_FILE_HITS), ...others],
    hasMore: files.length > MAX_FILE_HITS || all.length > MAX_HITS,
  };
}

/** The hits for what has been typed so far. Those of an earlier query are never offered. */
export function useSearch(typed: string) {
  const wanted = typed.trim().length < MIN_CHARS ? "" : typed.trim();
  const q = useDebounced(wanted, DELAY_MS);
  const [isIndexing, setIsIndexing] = useState<boolean>();
  const { data, problem } = useFetched(q, async () => {
    if (!q) return undefined;
    if (isIndexing !== false) setIsIndexing(!(await call(api.GET("/api/search/status"))).complete);
    return search(q);
  });
  const isCurrent = wanted !== "" && q === wanted;
  return {
    hits: (isCurrent && data?.hits) || [],
    hasMore: isCurrent && data?.hasMore,
    problem: isCurrent ? problem : undefined,
    isPending: wanted !== "" && !(isCurrent && (data || problem)),
    isIndexing: isCurrent && isIndexing,
  };
}
