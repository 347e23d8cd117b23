import { useEffect } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Checkpoint, Session } from "../api/types";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

const NONE: Checkpoint[] = [];

/** A session's checkpoints, oldest first, which stay up to date. */
export function useCheckpoints({ id, external }: Session) {
  const { data, problem, reload } = useFetched(id, async () =>
    external ? NONE : call(api.GET("/api/sessions/{id}/checkpoints", withId(id))),
  );
  useEffect(() => onFrame("session:checkpoints", (changed) => changed.id === id && reload()), [id]);
  return { checkpoints: data ?? NONE, problem };
}

export function labelOf({ kind, turn }: Checkpoint) {
  if (kind === "start") return "the start";
  return kind === "turn" ? `turn ${turn}` : `the edits after turn ${turn}`;
}

export const titleOf = (checkpoint: Checkpoint) =>
  labelOf(checkpoint)
    .replace(/^the /, "")
    .replace(/^./, (letter) => letter.toUpperCase());
