import { useEffect, useRef } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Schemas } from "../api/types";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

type Bisection = Schemas["Bisection"];

const ENDED_BY_RESTART = {
  state: "error",
  summary: "The server restarted before it ended. Start it again.",
} as const;

/** A session's latest bisection. The server forgets it in a restart, but this page does not. */
export function useBisection(id: string) {
  const { data, problem, reload } = useFetched(id, async () => {
    const asked = api.GET("/api/sessions/{id}/bisect", withId(id));
    const status = await asked.then(
      ({ response }) => response.status,
      () => undefined,
    );
    return status === 404 ? null : call(asked);
  });
  // A frame only prompts a fetch, since a replayed one may be from before a restart.
  useEffect(() => onFrame("bisection:update", (each) => each.sessionId === id && reload()), [id]);

  const last = useRef<Bisection>();
  if (data) last.current = data;
  else if (data === null && last.current?.state === "running")
    last.current = { ...last.current, ...ENDED_BY_RESTART };
  return { bisection: last.current, problem };
}
