import { useState } from "preact/hooks";
import { api, call } from "../api/client";
import { useDebounced, useFetched } from "../ui/hooks";

const MIN_CHARS = 2;
const MAX_HITS = 20;
const DELAY_MS = 150;

/** The hits for what has been typed so far. Those of an earlier query are never offered. */
export function useSearch(typed: string) {
  const wanted = typed.trim().length < MIN_CHARS ? "" : typed.trim();
  const q = useDebounced(wanted, DELAY_MS);
  const [isIndexing, setIsIndexing] = useState<boolean>();
  const { data, problem } = useFetched(q, async () => {
    if (!q) return [];
    if (isIndexing !== false) setIsIndexing(!(await call(api.GET("/api/search/status"))).complete);
    return call(api.GET("/api/search", { params: { query: { q, limit: MAX_HITS } } }));
  });
  const isCurrent = wanted !== "" && q === wanted;
  return {
    hits: (isCurrent && data) || [],
    problem: isCurrent ? problem : undefined,
    isPending: wanted !== "" && !(isCurrent && (data || problem)),
    isIndexing: isCurrent && isIndexing,
  };
}
