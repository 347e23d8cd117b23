import { useEffect, useMemo, useState } from "preact/hooks";
import { api, call } from "../api/client";
import type { Frames, Task } from "../api/types";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

const fetchAll = () =>
  Promise.all([call(api.GET("/api/backlog")), call(api.GET("/api/backlog/status"))]);

/**
 * The tasks in start order. There may be many, so they are loaded only while their view is open.
 */
export function useBacklog() {
  const { data, problem, reload } = useFetched("backlog", fetchAll);
  const [changed, setChanged] = useState<ReadonlyMap<string, Task>>(new Map());
  const [liveStatus, setLiveStatus] = useState<Frames["backlog:update"]["status"]>();
  useEffect(
    () =>
      onFrame("backlog:update", ({ tasks, status }) => {
        if (tasks.length)
          setChanged((old) => new Map([...old, ...tasks.map((t) => [t.id, t] as const)]));
        setLiveStatus(status);
      }),
    [],
  );

  const { byId, tasks } = useMemo(() => {
    const byId = new Map(data?.[0].map((task) => [task.id, task]));
    for (const task of changed.values()) {
      if (task.updatedAt >= (byId.get(task.id)?.updatedAt ?? 0)) byId.set(task.id, task);
    }
    const tasks = [...byId.values()].sort(
      (a, b) => b.priority - a.priority || a.position - b.position,
    );
    return { byId, tasks };
  }, [data, changed]);

  return { tasks, byId, status: data && (liveStatus ?? data[1]), problem, reload };
}
