import { useEffect, useState } from "preact/hooks";
import { api, call } from "../api/client";
import type { Session, TimelineEvent } from "../api/types";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

const RECENT_EVENTS = 50;

/** A sub-agent can have a mode of its own, so its events do not count. */
const tellsMode = (event: TimelineEvent) => !event.agentId && event.display.mode !== undefined;

/** Return the permission mode that the agent last reported in this run, if it has. */
export function usePermissionMode({ id }: Session): string | undefined {
  const [live, setLive] = useState<TimelineEvent>();
  const query = { before: Number.MAX_SAFE_INTEGER, limit: RECENT_EVENTS };
  const { data } = useFetched(id, () =>
    call(api.GET("/api/sessions/{id}/events", { params: { path: { id }, query } })),
  );
  useEffect(
    () =>
      onFrame("session:hook", (hook) => {
        if (hook.id === id && tellsMode(hook.event)) setLive(hook.event);
      }),
    [id],
  );
  const fetched = data?.findLast(tellsMode);
  const latest = (live?.seq ?? 0) > (fetched?.seq ?? 0) ? live : fetched;
  return latest?.display.mode || undefined;
}
