// Turns hook events into the rows of the timeline: one for each tool call, one for anything else.
import { asText } from "../api/json";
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

const TOOL_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure", "ToolResult"];

const LABELS: Record<string, string> = {
  SessionStart: "Started",
  SessionEnd: "Ended",
  UserPromptSubmit: "Prompt",
  PermissionRequest: "Asked you",
  Notification: "Notice",
  Stop: "Finished",
  StopFailure: "Error",
  Interrupt: "Interrupted",
  SubagentStart: "Sub-agent began",
  SubagentStop: "Sub-agent ended",
};

function stepOf(first: TimelineEvent, last: TimelineEvent): Step {
  const detail = last.summary ?? last.message ?? last.agentType ?? last.reason ?? last.source ?? "";
  if (last.event === "UserPromptSubmit" && detail.startsWith("<task-notification>")) {
    const text = /<summary>([^<]*)/.exec(asText(last.payload.prompt))?.[1] ?? "";
    return { first, last, label: "Background news", text };
  }
  if (!TOOL_EVENTS.includes(last.event)) {
    const outcome = last.event === "StopFailure" ? "error" : last.status;
    const label = Object.hasOwn(LABELS, last.event) ? LABELS[last.event] : undefined;
    return { first, last, label: label ?? last.event, text: detail, outcome };
  }
  const label = last.toolName ?? "Tool";
  const hasRun = first.event === "PreToolUse" && first !== last && last.status !== "denied";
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
    const key = (TOOL_EVENTS.includes(event.event) && event.toolUseId) || event.seq;
    const earlier = steps.get(key);
    const isLateStart = earlier && event.event === "PreToolUse" && earlier.last.status;
    steps.set(
      key,
      isLateStart ? stepOf(event, earlier.last) : stepOf(earlier?.first ?? event, event),
    );
  }
  return [...steps.values()].sort((a, b) => a.first.receivedAt - b.first.receivedAt).reverse();
}

/** The same events as the server lists for `?failures=true`. */
export const isFailure = ({ event, status }: TimelineEvent) =>
  status === "error" || status === "denied" || event === "StopFailure";

export const errorOf = ({ last }: Step) =>
  isFailure(last) ? asText(last.payload.error).slice(0, 300) : "";
