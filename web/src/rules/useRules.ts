import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

export const RULES_PATH = "/settings/rules";
const RELOAD_AFTER_MS = 2_000;

/** Fetch again when the rules change, and soon after whatever changes their uses or suggestions. */
function useCurrent<T>(fetch: () => Promise<T>) {
  const fetched = useFetched("rules", fetch);
  useEffect(() => {
    let timer: number | undefined;
    function reloadSoon() {
      timer ??= setTimeout(() => {
        timer = undefined;
        fetched.reload();
      }, RELOAD_AFTER_MS);
    }
    const stops = [
      onFrame("rules:update", fetched.reload),
      onFrame("request:answered", reloadSoon),
      () => clearTimeout(timer),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  }, []);
  return fetched;
}

export const useRules = () => useCurrent(() => call(api.GET("/api/rules")));

export const useSuggestions = () => useCurrent(() => call(api.GET("/api/rules/suggestions")));
