// Collisions and landings, which rows and cards show wherever they are.
import { computed, signal } from "@preact/signals";
import { api, call } from "../api/client";
import type { Collision, Landing, Session } from "../api/types";
import { pathOf } from "./sessions";
import { onFrame, onLoad } from "./stream";

export const collisions = signal<Collision[]>([]);
/** Oldest first. */
export const landings = signal<Landing[]>([]);

function setCollisions(all: Collision[]) {
  collisions.value = all;
}

onLoad(() => call(api.GET("/api/collisions")), setCollisions);
onFrame("collisions:update", setCollisions);

onLoad(
  () => call(api.GET("/api/landings")),
  (all) => {
    landings.value = all;
  },
);
onFrame("landing:update", (landing) => {
  const at = landings.value.findIndex(({ id }) => id === landing.id);
  landings.value = at < 0 ? [...landings.value, landing] : landings.value.with(at, landing);
});

export const collisionsOf = (id: string) =>
  collisions.value.filter(({ sessionIds }) => sessionIds.includes(id));

export const isQueued = ({ state }: Landing) => ["queued", "testing", "waiting"].includes(state);

export const hasFailed = ({ state }: Landing) => state === "failed" || state === "conflict";

/** Each session's last landing. */
export const lastLandings = computed(
  () => new Map(landings.value.map((landing) => [landing.sessionId, landing])),
);

/** A session's last landing, unless that is over and the session has newer work. */
export function landingOf({ id, snapshot, changedFiles }: Session) {
  const last = lastLandings.value.get(id);
  if (!last || isQueued(last) || last.withAgent) return last;
  return last.head === snapshot || (last.state === "landed" && !changedFiles) ? last : undefined;
}

/** As `landingOf`, but a failure stays while the work changes, since the user may be fixing it. */
export function landingOrFailureOf(session: Session) {
  const last = lastLandings.value.get(session.id);
  return last && hasFailed(last) && session.changedFiles ? last : landingOf(session);
}

/**
 * Whether the agent has stopped with work that is not in a landing or a pull request. A lead
 * that waits for its tasks will go on.
 */
export function awaitsReview(session: Session) {
  const landing = landingOf(session);
  const isShipping =
    landing && (isQueued(landing) || landing.withAgent || landing.state === "landed");
  const pushed = session.pullRequest?.state !== "closed" && session.pullRequest?.head;
  return (
    (session.status === "done" || session.status === "idle") &&
    Boolean(session.changedFiles) &&
    !isShipping &&
    !(session.reason === "finished" && session.openTasks) &&
    pushed !== session.snapshot
  );
}

export const changesPath = (session: Session) => `${pathOf(session)}/changes`;
