import type { Session } from "../api/types";
import { now } from "../state/clock";
import { subagents } from "../state/sessions";
import { duration, timeOfDay } from "../text/format";
import { visible } from "../text/visible";
import { Empty } from "../ui/parts";

const OUTCOMES = { done: "Done", failed: "Failed", stopped: "Stopped", unknown: "Ended" };

/** Sub-agents as bars on one time axis. */
export function Lanes({ session }: { session: Session }) {
  const agents = subagents.value[session.id] ?? [];
  if (agents.length === 0) {
    return (
      <div class="panel">
        <Empty title="No sub-agents">
          When this agent hands work to others, each gets a lane here.
        </Empty>
      </div>
    );
  }
  const start = Math.min(...agents.map((agent) => agent.startedAt));
  const span = Math.max(1000, ...agents.map((agent) => (agent.endedAt ?? now.value) - start));
  const percent = (ms: number) => `${(100 * Math.max(0, ms)) / span}%`;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="panel lanes" aria-label="Sub-agents" tabIndex={0}>
      <p class="axis muted">
        {[0, 0.5, 1].map((part) => (
          <time key={part}>{timeOfDay(start + part * span)}</time>
        ))}
      </p>
      <ul>
        {agents.map((agent) => {
          const { agentId, agentType, description, currentTool, startedAt, endedAt } = agent;
          const outcome = agent.outcome ?? "unknown";
          const took = (endedAt ?? now.value) - startedAt;
          const state = endedAt
            ? OUTCOMES[outcome]
            : currentTool
              ? `Running ${visible(currentTool)}`
              : "Running";
          return (
            <li key={agentId} class="lane">
              <div>
                <p class="clip">{visible(description ?? agentType)}</p>
                <p class="muted clip">
                  {state} · {duration(took)}
                </p>
              </div>
              <div class="track" title={visible(agentType)}>
                <div
                  class={endedAt ? `bar ${outcome}` : "bar live"}
                  style={{ marginLeft: percent(startedAt - start), width: percent(took) }}
                />
              </div>
            </li>
          );
        })}
      </ul>
    </section>
  );
}
