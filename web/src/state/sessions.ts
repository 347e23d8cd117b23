import { computed, signal } from "@preact/signals";
import { api, call } from "../api/client";
import type { Session, Subagent } from "../api/types";
import { now } from "./clock";
import { onFrame, onLoad } from "./stream";

/** Every session by its id, oldest first, archived ones included. */
export const sessions = signal<ReadonlyMap<string, Session>>(new Map());
export const subagents = signal<Record<string, Subagent[]>>({});

export const unarchived = computed(() =>
  [...sessions.value.values()].filter((session) => session.status !== "archived"),
);

function put(session: Session) {
  sessions.value = new Map(sessions.value).set(session.id, session);
}

/** Add a session from an API response, unless the stream has already delivered it. */
export function adopt(session: Session) {
  if (!sessions.value.has(session.id)) put(session);
}

function change(fields: Partial<Session> & { id: string }) {
  const known = sessions.value.get(fields.id);
  if (known) put({ ...known, ...fields });
}

onLoad(
  () => call(api.GET("/api/sessions", { params: { query: { archived: true } } })),
  (all) => {
    sessions.value = new Map(all.map((session) => [session.id, session]));
  },
);
onFrame("session:new", put);
onFrame("session:updated", put);
onFrame("session:restored", put);
onFrame("session:status", change);
onFrame("session:activity", change);
onFrame("session:usage", change);
onFrame("session:snapshot", change);
onFrame("session:changes", change);
onFrame("session:message", ({ id, queuedMessages }) => change({ id, queuedMessages }));
onFrame("session:archived", ({ id }) =>
  change({ id, status: "archived", reason: "archived", archivedAt: now.peek() }),
);

onLoad(
  () => call(api.GET("/api/subagents")),
  (rosters) => {
    subagents.value = rosters;
  },
);
onFrame("session:subagents", (data) => {
  subagents.value = { ...subagents.value, [data.id]: data.subagents };
});

export const hasEnded = (session: Session) =>
  ["exited", "lost", "archived"].includes(session.reason);

export const hasFailedSetup = (session: Session) =>
  session.setupFailed && session.reason === "exited";

export const pathOf = (session: Session) => `/agents/${session.id}`;

export const repoName = (path: string | null) =>
  path === null ? "Other terminals" : (path.split("/").findLast(Boolean) ?? path);
