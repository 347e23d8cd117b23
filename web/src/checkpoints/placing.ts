import type { Item, Page } from "../agent/useTranscript";
import type { Checkpoint } from "../api/types";

/** Find the item of the conversation after which each turn on the current line has ended. */
export function checkpointsByItem(pages: Page[], checkpoints: Checkpoint[]) {
  const items = pages.flatMap((page) => page.items);
  const placed = new Map<Item, Checkpoint>();
  for (const checkpoint of checkpoints) {
    if (checkpoint.kind !== "turn" || !checkpoint.onCurrentLine) continue;
    const next = items.findIndex((item) => item.role === "user" && item.at > checkpoint.createdAt);
    const last = next < 0 ? items.at(-1) : items[next - 1];
    if (last) placed.set(last, checkpoint);
  }
  return placed;
}
