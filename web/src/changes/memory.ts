// What this browser remembers of each agent's changes. Archived agents are forgotten.
import { unarchived } from "../state/sessions";
import { stored } from "../state/stored";

interface Memory {
  /** The fingerprints of the files that are marked as viewed. */
  viewed?: string[];
}

const memories = stored<Record<string, Memory>>("changes", {}, { shared: true });

export const memoryOf = (id: string): Memory => memories.value[id] ?? {};

export function remember(id: string, fields: Memory) {
  const live = new Set(unarchived.value.map((session) => session.id));
  const kept = Object.entries(memories.value).filter(([id]) => live.has(id));
  memories.value = { ...Object.fromEntries(kept), [id]: { ...memoryOf(id), ...fields } };
}
