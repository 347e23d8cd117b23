import { api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { subagents } from "../state/sessions";
import { compact, count, dollars } from "../text/format";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { Breakdown, costOf, Figures, Meter, useUsageChanges } from "./parts";

const NEARLY_FULL_PCT = 80;

export function UsageTab({ session: { id, budgetUsd } }: { session: Session }) {
  const { data, problem, reload } = useFetched(id, () =>
    call(api.GET("/api/sessions/{id}/usage", withId(id))),
  );
  useUsageChanges(reload, id);
  const roster = subagents.value[id];

  function subagentName(agentId: string) {
    const agent = roster?.find((agent) => agent.agentId === agentId);
    return visible(agent?.description ?? agent?.agentType ?? agentId);
  }

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="panel" aria-label="Usage" tabIndex={0}>
      <Problem text={problem} />
      {data?.available === false && <Empty title="No tokens used yet" />}
      {data?.available && (
        <div class="usage">
          <Figures of={data} />
          <div class="meters">
            {data.contextPct !== null && (
              <Meter
                label="Context"
                pct={data.contextPct}
                warnPct={NEARLY_FULL_PCT}
                note={`${compact(data.contextTokens ?? 0)} tokens`}
              />
            )}
            {budgetUsd && (
              <Meter
                label="Budget"
                pct={(100 * data.pricedCostUsd) / budgetUsd}
                warnPct={NEARLY_FULL_PCT}
                note={`${costOf(data)} of ${dollars(budgetUsd)}`}
              />
            )}
          </div>
          <div class="breakdowns">
            <Breakdown by="Model" parts={data.byModel} />
            <Breakdown by="Sub-agent" parts={data.bySubagent} nameOf={subagentName} />
          </div>
          {data.skippedLines > 0 && (
            <p class="muted">
              Not counted: {count(data.skippedLines, "unreadable line")} of its transcripts.
            </p>
          )}
        </div>
      )}
    </section>
  );
}
