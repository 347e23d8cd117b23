// Turns events into the rows of the timeline: one for each tool call, one for anything else.
import type { TimelineEvent } from "../api/types";
import type { Outcome } from "./Outcome";

export interface Step {
  first: TimelineEvent;
  last: TimelineEvent;
  label: string;
  text: string;
  outcome?: Outcome;
  durationMs?: number;
}

const LABELS: Partial<Record<TimelineEvent["kind"], string>> = {
  "conversation-started": "Started",
  "conversation-ended": "Ended",
  prompt: "Prompt",
  "turn-started": "Turn began",
  answer: "Said",
  request: "Asked",
  retry: "Retrying",
  notice: "Notice",
  "subagent-started": "Sub-agent began",
  "subagent-ended": "Sub-agent ended",
};

const ENDINGS = {
  finished: "Finished",
  interrupted: "Interrupted",
  limit: "Error",
  error: "Error",
};
const MAX_TEXT_CHARS = 300;

const isCall = ({ kind }: TimelineEvent) => kind === "tool-started" || kind === "tool-ended";

function labelOf({ kind, display, event, status }: TimelineEvent) {
  if (event === "Rule") return status === "denied" ? "Rule denied" : "Rule allowed";
  if (display.automatic) return "Background news";
  return kind === "turn-ended" ? ENDINGS[display.ending ?? "finished"] : (LABELS[kind] ?? event);
}

function stepOf(first: TimelineEvent, last: TimelineEvent): Step {
  const said = last.display.text?.slice(0, MAX_TEXT_CHARS);
  const reason = last.display.ending ? undefined : last.reason;
  const detail = said || (last.summary ?? last.agentType ?? reason ?? last.source ?? "");
  if (!isCall(last)) {
    const outcome = last.status ?? (isFailure(last) ? "error" : undefined);
    const text = last.display.error ? "" : detail; // The row shows the error on a line of its own.
    return { first, last, label: labelOf(last), text, outcome };
  }
  const label = last.toolName ?? "Tool";
  const hasRun = first.kind === "tool-started" && first !== last && last.status !== "denied";
  const measured = hasRun ? last.receivedAt - first.receivedAt : undefined;
  const text = detail.startsWith(label) ? detail.slice(label.length).replace(/^: /, "") : detail;
  return {
    first,
    last,
    label,
    text,
    outcome: last.status ?? "open",
    durationMs: last.durationMs ?? measured,
  };
}

/** Newest first. An event from the transcript arrives a little late, but has its own time. */
export function stepsOf(events: TimelineEvent[]): Step[] {
  const steps = new Map<string | number, Step>();
  for (const event of events) {
    const key = (isCall(event) && event.toolUseId) || event.seq;
    const earlier = steps.get(key);
    const isLateStart = earlier && event.kind === "tool-started" && earlier.last.status;
    steps.set(
      key,
      isLateStart ? stepOf(event, earlier.last) : stepOf(earlier?.first ?? event, event),
    );
  }
  return [...steps.values()].sort((a, b) => a.first.receivedAt - b.first.receivedAt).reverse();
}

/** The same events as the server lists for `?failures=true`. */
export const isFailure = ({ status, display: { ending } }: TimelineEvent) =>
  status === "error" || status === "denied" || ending === "error" || ending === "limit";

export const errorOf = ({ last }: Step) =>
  isFailure(last) ? (last.display.error ?? "").slice(0, MAX_TEXT_CHARS) : "";
