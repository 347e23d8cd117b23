// A status is always shown as an icon and a label, and never by colour alone.
import { computed } from "@preact/signals";
import {
  Archive,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CirclePlay,
  CircleStop,
  Moon,
  Shield,
  TriangleAlert,
} from "lucide-preact";
import type { Session } from "../api/types";
import { SANDBOXES } from "../new/choices";
import { needs } from "../state/needs";
import { isMixedFleet, isUnusual, providerTitle } from "../state/providers";
import { hasFailedSetup } from "../state/sessions";
import { visible } from "../text/visible";

const ICONS = {
  running: CirclePlay,
  blocked: CircleAlert,
  failed: TriangleAlert,
  idle: CirclePause,
  done: CircleCheck,
  ended: CircleStop,
  starting: CircleDashed,
  archived: Archive,
};

type Appearance = [label: string, tone?: keyof typeof ICONS];

// `openRequests` is not enough, because it also counts a plan that is still with the reviewer.
const sessionsInNeed = computed(() => new Set(needs.value.map(({ session }) => session.id)));

const REASONS: Record<string, Appearance> = {
  starting: ["Starting", "starting"],
  working: ["Working"],
  background: ["In background"],
  retrying: ["Retrying"],
  "catching-up": ["Catching up", "starting"],
  unknown: ["Status unknown", "starting"],
  permission: ["Needs permission"],
  question: ["Has a question"],
  plan: ["Has a plan"],
  dialog: ["Needs a choice"],
  host: ["Needs a host"],
  queue: ["Needs approval"],
  stalled: ["Stalled"],
  limit: ["At usage limit"],
  error: ["Error", "failed"],
  ready: ["Ready"],
  interrupted: ["Interrupted"],
  finished: ["Finished"],
  exited: ["Exited", "ended"],
  lost: ["Lost", "ended"],
  archived: ["Archived"],
};

export const reasonLabel = (reason: string) => REASONS[reason]?.[0] ?? reason;

/** An agent is not shown as finished or exited while it waits for the user or its tasks. */
function waitOf(session: Session): Appearance | undefined {
  const { id, reason, openRequests, queue } = session;
  if (hasFailedSetup(session)) return ["Set-up failed", "failed"];
  if (reason !== "finished") return undefined;
  const asks = openRequests > 0 && sessionsInNeed.value.has(id);
  if (queue && !queue.approved) {
    return asks ? ["Needs approval", "blocked"] : ["Steps not approved", "idle"];
  }
  if (asks) return ["Needs you", "blocked"];
  return session.openTasks ? ["Waiting for tasks", "idle"] : undefined;
}

export function statusLabel(session: Session) {
  const { reason, exitCode } = session;
  const code = reason === "exited" && exitCode ? ` (${exitCode})` : "";
  return waitOf(session)?.[0] ?? reasonLabel(reason) + code;
}

const toneOf = (session: Session) =>
  (waitOf(session) ?? REASONS[session.reason])?.[1] ?? session.status;

export function StatusIcon({ session }: { session: Session }) {
  const Icon = ICONS[toneOf(session)] ?? CircleDashed;
  return <Icon class={`tone-${toneOf(session)}`} />;
}

export function StatusLabel({ session }: { session: Session }) {
  return <span class={`status tone-${toneOf(session)}`}>{statusLabel(session)}</span>;
}

/** Marks an agent whose events do not arrive, but not one that is polled briefly at startup. */
export function PollingTag({ session }: { session: Session }) {
  if (session.statusSource !== "poll" || !session.statusNote?.includes("polling")) return null;
  return (
    <span class="tag" title={session.statusNote}>
      Polling
    </span>
  );
}

export function AsleepTag({ session }: { session: Session }) {
  if (!session.asleep) return null;
  return (
    <span class="tag" title="It has no process. A message or its terminal wakes it.">
      <Moon /> Asleep
    </span>
  );
}

/** Names the agent's CLI, unless every agent has the usual one. */
export function ProviderTag({ session }: { session: Session }) {
  if (!isUnusual(session) && !isMixedFleet.value) return null;
  return (
    <span class="tag provider">
      <span class="clip">{visible(providerTitle(session.agentProvider))}</span>
    </span>
  );
}

export function SandboxTag({ session }: { session: Session }) {
  const { label, about } = SANDBOXES[session.sandboxProfile];
  return (
    <span class="tag" title={about}>
      {session.sandboxProfile !== "trusted" && <Shield />}
      {label}
    </span>
  );
}
