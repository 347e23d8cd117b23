// Turns hook events into the rows of the timeline: one for each tool call, one for anything else.
import { asText } from "../api/json";
import type { TimelineEvent } from "../api/types";

export interface Step {
  first: TimelineEvent;
  last: TimelineEvent;
  label: string;
  text: string;
  outcome?: "ok" | "error" | "open";
  durationMs?: number;
}

const TOOL_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure"];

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
  const said = last.summary ?? last.message ?? last.agentType ?? last.reason ?? last.source ?? "";
  if (last.event === "UserPromptSubmit" && said.startsWith("<task-notification>")) {
    const text = /<summary>([^<]*)/.exec(asText(last.payload.prompt))?.[1] ?? "";
    return { first, last, label: "Background news", text };
  }
  if (!TOOL_EVENTS.includes(last.event)) {
    const outcome = last.event === "StopFailure" ? "error" : last.status;
    const label = Object.hasOwn(LABELS, last.event) ? LABELS[last.event] : undefined;
    return { first, last, label: label ?? last.event, text: said, outcome };
  }
  const label = last.toolName ?? "Tool";
  const measured = first === last ? undefined : last.receivedAt - first.receivedAt;
  const text = said.startsWith(label) ? said.slice(label.length).replace(/^: /, "") : said;
  return {
    first,
    last,
    label,
    text,
    outcome: last.status ?? "open",
    durationMs: last.durationMs ?? measured,
  };
}

/** Newest first. */
export function stepsOf(events: TimelineEvent[]): Step[] {
  const steps = new Map<string | number, Step>();
  for (const event of events) {
    const key = (TOOL_EVENTS.includes(event.event) && event.toolUseId) || event.seq;
    steps.set(key, stepOf(steps.get(key)?.first ?? event, event));
  }
  return [...steps.values()].reverse();
}

export const errorOf = ({ outcome, last }: Step) =>
  outcome === "error" ? asText(last.payload.error).slice(0, 300) : "";
