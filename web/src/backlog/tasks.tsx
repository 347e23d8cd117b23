// How a task's state looks, and what can be done to it.
import {
  Circle,
  CircleCheck,
  CirclePause,
  CirclePlay,
  CircleSlash,
  Pause,
  Play,
  RotateCcw,
  TriangleAlert,
  X,
} from "lucide-preact";
import { api, call, withId } from "../api/client";
import type { Schemas, Task } from "../api/types";
import { toast, toastFailure } from "../ui/toasts";

export const TASK_STATES = {
  waiting: { label: "Waiting", Icon: Circle, tone: "tone-idle" },
  held: { label: "Held", Icon: CirclePause, tone: "tone-blocked" },
  running: { label: "Running", Icon: CirclePlay, tone: "tone-running" },
  done: { label: "Done", Icon: CircleCheck, tone: "tone-done" },
  failed: { label: "Failed", Icon: TriangleAlert, tone: "tone-failed" },
  cancelled: { label: "Cancelled", Icon: CircleSlash, tone: "tone-idle" },
};

export const appearanceOf = ({ state, changedNothing, scheduleId }: Task) =>
  state === "done" && changedNothing
    ? { label: "No changes", Icon: CircleCheck, tone: scheduleId ? "tone-done" : "tone-blocked" }
    : TASK_STATES[state];

export const isUnstarted = ({ state }: Task) => state === "waiting" || state === "held";

export const changeTask = ({ id }: Task, body: Schemas["TaskChange"]) =>
  call(api.PATCH("/api/backlog/{id}", { ...withId(id), body }));

export function actionsFor(task: Task) {
  const { id, state, paused } = task;
  const retry = () => call(api.POST("/api/backlog/{id}/retry", withId(id)));
  async function cancel() {
    await call(api.DELETE("/api/backlog/{id}", withId(id)));
    // Retrying a task that has run would start a new agent, which is more than an undo.
    const undo = isUnstarted(task) ? () => retry().catch(toastFailure) : undefined;
    toast({ text: `Cancelled “${task.title}”.`, undo });
  }
  const pause = () => changeTask(task, { paused: !paused });
  return [
    isUnstarted(task) && {
      label: paused ? "Resume" : "Pause",
      hotkey: "p",
      Icon: paused ? Play : Pause,
      run: pause,
    },
    (state === "done" || state === "failed" || state === "cancelled") && {
      label: "Retry",
      hotkey: "r",
      Icon: RotateCcw,
      run: retry,
    },
    (isUnstarted(task) || state === "failed") && {
      label: "Cancel task",
      hotkey: "x",
      Icon: X,
      run: cancel,
    },
    state === "running" && { label: "Stop and cancel", Icon: X, run: cancel },
  ].filter((action) => action !== false);
}
