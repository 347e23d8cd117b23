import { ChartColumn } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { Link, useSearchParams } from "wouter-preact";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { useTitle } from "../shell/title";
import { repoName, sessions } from "../state/sessions";
import { onFrame } from "../state/stream";
import { dollars, moment } from "../text/format";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { DayChart } from "./DayChart";
import { Breakdown, Figures, Meter, useUsageChanges } from "./parts";

const SPANS = [7, 30, 90];
const WINDOWS = [
  ["fiveHour", "5-hour limit"],
  ["sevenDay", "7-day limit"],
] as const;

const agentLink = (id: string) => (
  <Link href={`/agents/${id}/usage`}>{visible(sessions.peek().get(id)?.name ?? id)}</Link>
);

const repoLabel = (path: string) => visible(repoName(path === "external" ? null : path));

export function UsageView() {
  useTitle("Usage");
  const [params, setParams] = useSearchParams();
  const days = SPANS.find((span) => String(span) === params.get("days")) ?? 30;
  const { data, problem, reload } = useFetched(`${days}`, () =>
    call(api.GET("/api/usage", { params: { query: { days } } })),
  );
  useUsageChanges(reload);
  useEffect(() => onFrame("usage:limits", reload), []);
  return (
    <div class="page">
      <div class="usage">
        <header class="row">
          <h1 class="grow">Usage</h1>
          {SPANS.map((span) => (
            <button
              type="button"
              key={span}
              class="quiet"
              aria-pressed={span === days}
              onClick={() => setParams({ days: `${span}` }, { replace: true })}
            >
              {span} days
            </button>
          ))}
        </header>
        <Problem text={problem} />
        {data && <Limits usage={data} />}
        {data?.available === false && (
          <Empty icon={<ChartColumn />} title={`No tokens were used in ${days} days`}>
            Usage is read from your agents' transcripts as they work.
          </Empty>
        )}
        {data?.available && (
          <>
            <Figures of={data} />
            <DayChart byDay={data.byDay} days={days} />
            <div class="breakdowns">
              <Breakdown by="Agent" parts={data.bySession} nameOf={agentLink} />
              <Breakdown by="Repo" parts={data.byRepo} nameOf={repoLabel} />
              <Breakdown by="Model" parts={data.byModel} />
            </div>
            <p class="muted">
              Costs are estimates, at the API's prices of {data.pricesDated} or your own.
            </p>
          </>
        )}
      </div>
    </div>
  );
}

function Limits({ usage: { limits, dailyBudgetUsd } }: { usage: Schemas["Usage"] }) {
  const notes = [
    limits.fiveHour || limits.sevenDay
      ? `From ${limits.holdPct}% of a limit, the backlog starts nothing new.`
      : "Your plan's limits show here once Claude Code has reported them.",
    dailyBudgetUsd && `Today's budget is ${dollars(dailyBudgetUsd)}.`,
  ];
  return (
    <section class="meters" aria-label="Limits">
      {WINDOWS.map(([key, label]) => {
        const window = limits[key];
        return (
          window && (
            <Meter
              key={key}
              label={label}
              pct={window.usedPct}
              warnPct={limits.holdPct}
              note={`Resets ${moment(window.resetsAt)}`}
            />
          )
        );
      })}
      <p class="muted">{notes.filter(Boolean).join(" ")}</p>
    </section>
  );
}
