// How many events each agent has sent lately, for the small graphs.
import { computed, type Signal, signal } from "@preact/signals";
import { api, call } from "../api/client";
import { now } from "./clock";
import { onFrame, onLoad } from "./stream";

export const BUCKETS = 30;

export const scale = signal({ bucketMs: 60_000, endsAt: 0 });

type Counts = Record<number, number>;
const bySession = new Map<string, Signal<Counts>>();

/** Buckets are numbered from the last one that was loaded, which is 0. */
const bucketAt = (time: number) =>
  Math.floor((time - scale.value.endsAt) / scale.value.bucketMs) + 1;

const currentBucket = computed(() => Math.max(0, bucketAt(now.value)));

function countsOf(id: string) {
  const counts = bySession.get(id) ?? signal<Counts>({});
  bySession.set(id, counts);
  return counts;
}

/** Oldest first, up to now. */
export function recentActivity(id: string): number[] {
  const counts = countsOf(id).value;
  const last = Math.max(currentBucket.value, ...Object.keys(counts).map(Number));
  return Array.from({ length: BUCKETS }, (_, n) => counts[last - BUCKETS + 1 + n] ?? 0);
}

onLoad(
  () => call(api.GET("/api/activity")),
  ({ bucketMs, endsAt, counts }) => {
    scale.value = { bucketMs, endsAt };
    for (const id of new Set([...bySession.keys(), ...Object.keys(counts)])) {
      const numbered = (counts[id] ?? []).map((count, n, all) => [n + 1 - all.length, count]);
      countsOf(id).value = Object.fromEntries(numbered);
    }
  },
);
onFrame("session:hook", ({ id, event }) => {
  const counts = countsOf(id);
  const bucket = bucketAt(event.receivedAt);
  const kept = Object.entries(counts.value).filter(([n]) => Number(n) > bucket - BUCKETS);
  counts.value = { ...Object.fromEntries(kept), [bucket]: (counts.value[bucket] ?? 0) + 1 };
});
