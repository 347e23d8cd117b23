import { useEffect, useMemo, useState } from "preact/hooks";
import { api, call, messageOf, withId } from "../api/client";
import type { Schemas } from "../api/types";
import { sessions } from "../state/sessions";
import { connections } from "../state/stream";

const PAUSE_MS = 250;

/** A comparison has no frame of its own, so it is fetched again when one of its sessions changes. */
export function useComparison(id: string) {
  const [shown, setShown] = useState<{ comparison?: Schemas["Comparison"]; problem?: string }>({});

  // Working agents change often. One request at a time means that a slow one still gets shown.
  const refresh = useMemo(() => {
    let [isDue, isFetching] = [false, false];
    return async () => {
      isDue = true;
      if (isFetching) return;
      isFetching = true;
      while (isDue) {
        isDue = false;
        await call(api.GET("/api/attempts/{id}", withId(id))).then(
          (comparison) => setShown({ comparison }),
          (error) => setShown((old) => ({ ...old, problem: messageOf(error) })),
        );
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      }
      isFetching = false;
    };
  }, [id]);

  const members = [...sessions.value.values()].filter(({ attemptsId }) => attemptsId === id);
  useEffect(() => void refresh(), [refresh, connections.value, ...members]);
  return shown;
}
