// What needs the user's attention: open requests, stuck agents, failed set-ups and unread answers.
import { computed, signal } from "@preact/signals";
import { api, call } from "../api/client";
import type { AgentRequest, Session } from "../api/types";
import { forgetRequestDrafts } from "./drafts";
import { hasFailedSetup, sessions, unarchived } from "./sessions";
import { stored } from "./stored";
import { onFrame, onLoad } from "./stream";

export interface Need {
  key: string;
  since: number;
  session: Session;
  request?: AgentRequest;
  /** On a card that several requests share, those after the first. */
  others?: Need[];
}

const STUCK = ["error", "limit", "stalled"];

const requests = signal<AgentRequest[]>([]);

onLoad(
  () => call(api.GET("/api/requests")),
  (open) => {
    requests.value = open;
    forgetRequestDrafts((requestId) => !open.some(({ id }) => id === requestId));
  },
);
onFrame("request:new", (request) => {
  if (!requests.value.some(({ id }) => id === request.id)) {
    requests.value = [...requests.value, request];
  }
});
onFrame("request:closed", ({ id }) => {
  requests.value = requests.value.filter((request) => request.id !== id);
});

/** Longest wait first. */
export const needs = computed(() => {
  const found: Need[] = [];
  for (const request of requests.value) {
    const session = sessions.value.get(request.sessionId);
    if (session) found.push({ key: request.id, since: request.createdAt, session, request });
  }
  for (const session of unarchived.value) {
    const since = session.statusSince;
    // The set-up would fail again while a host is refused, so those cards come first.
    const awaitsSetup =
      hasFailedSetup(session) &&
      !requests.value.some(({ kind, sessionId }) => kind === "host" && sessionId === session.id);
    if (awaitsSetup || STUCK.includes(session.reason))
      found.push({ key: `${session.id}@${since}`, since, session });
  }
  return found.sort((a, b) => a.since - b.since);
});

/** The requests that the user has taken out of their group. */
const separated = signal<string[]>([]);

export function separate(ids: string[]) {
  const open = new Set(requests.value.map(({ id }) => id));
  separated.value = [...separated.value, ...ids].filter((id) => open.has(id));
}

/** The needs, with one entry for all requests that ask exactly the same. */
export const groupedNeeds = computed(() => {
  const groups = new Map<string, Need>();
  for (const need of needs.value) {
    // The card of a failed set-up also offers to run it again, which is for that agent alone.
    const isAlone = separated.value.includes(need.key) || hasFailedSetup(need.session);
    const key = (!isAlone && need.request?.groupKey) || need.key;
    const first = groups.get(key);
    groups.set(
      key,
      first ? { ...first, others: [...(first.others ?? []), need] } : { ...need, key },
    );
  }
  return [...groups.values()];
});

export const membersOf = (need: Need) => [need, ...(need.others ?? [])];

export const needCount = computed(() => groupedNeeds.value.length);

/** For each agent, the time of the last finished turn that was seen on this device. */
const seenFinishes = stored<Record<string, number>>("seen", {});

export const isUnread = (session: Session) =>
  session.reason === "finished" &&
  !session.quiet &&
  !session.openTasks &&
  seenFinishes.value[session.id] !== session.statusSince;

export const unreadCount = computed(() => unarchived.value.filter(isUnread).length);

export function markRead(...read: Session[]) {
  if (!read.some(isUnread)) return;
  const kept = unarchived.value.filter(
    (session) => session.reason === "finished" && (read.includes(session) || !isUnread(session)),
  );
  seenFinishes.value = Object.fromEntries(kept.map(({ id, statusSince }) => [id, statusSince]));
}
