import { ChartColumn } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { useTitle } from "../shell/title";
import { isMixedFleet, providerTitle, USUAL_PROVIDER } from "../state/providers";
import { repoName, sessions } from "../state/sessions";
import { onFrame } from "../state/stream";
import { dollars, moment } from "../text/format";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { useListQuery } from "../ui/ListTools";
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

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeZone: "UTC" });

/** Fetch the usage of the last days or of one day, and keep it up to date. */
function useUsage(query: { days: number } | { day: string }) {
  const usage = useFetched(JSON.stringify(query), () =>
    call(api.GET("/api/usage", { params: { query } })),
  );
  useUsageChanges(usage.reload);
  return usage;
}

export function UsageView() {
  useTitle("Usage");
  const { params, set } = useListQuery();
  const days = SPANS.find((span) => String(span) === params.get("days")) ?? 30;
  const day = params.get("day") || undefined;
  const { data, problem, reload } = useUsage({ days });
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
              onClick={() => set("days", `${span}`)}
            >
              {span} days
            </button>
          ))}
        </header>
        <Problem text={problem} />
        {data && <Limits usage={data} />}
        {data?.available && (
          <>
            <Figures of={data} />
            <DayChart
              byDay={data.byDay}
              days={days}
              chosenDay={day}
              onChoose={(chosen) => set("day", chosen ?? "")}
            />
          </>
        )}
        <div class="row wrap">
          <label class="row">
            One day
            <input
              type="date"
              max="9999-12-31"
              value={day ?? ""}
              onChange={(event) => set("day", event.currentTarget.value)}
            />
          </label>
          {day && (
            <button type="button" class="quiet" onClick={() => set("day", "")}>
              Show all {days} days
            </button>
          )}
        </div>
        {day ? <OneDay day={day} /> : data && <Breakdowns usage={data} when={`in ${days} days`} />}
      </div>
    </div>
  );
}

function OneDay({ day }: { day: string }) {
  const { data, problem } = useUsage({ day });
  const start = Date.parse(day);
  if (!data) return <Problem text={problem} />;
  return (
    <section class="stack" aria-label="The chosen day">
      <h2>{Number.isNaN(start) ? day : DAY.format(start)}</h2>
      {data.available && <Figures of={data} />}
      <Breakdowns usage={data} when="on this day" />
    </section>
  );
}

function Breakdowns({ usage, when }: { usage: Schemas["Usage"]; when: string }) {
  if (!usage.available) {
    return (
      <Empty icon={<ChartColumn />} title={`No tokens were used ${when}`}>
        Usage is read from your agents' transcripts as they work.
      </Empty>
    );
  }
  return (
    <>
      <div class="breakdowns">
        <Breakdown by="Agent" parts={usage.bySession} nameOf={agentLink} />
        <Breakdown by="Repo" parts={usage.byRepo} nameOf={repoLabel} />
        <Breakdown by="Model" parts={usage.byModel} />
      </div>
      <p class="muted">
        Costs are estimates, at the API's prices of {usage.pricesDated} or your own.
      </p>
    </>
  );
}

function Limits({ usage: { limits, dailyBudgetUsd } }: { usage: Schemas["Usage"] }) {
  const plans = Object.entries(limits.byProvider);
  const isMixed = isMixedFleet.value || plans.some(([name]) => name !== USUAL_PROVIDER);
  const notes = [
    plans.length > 0
      ? `From ${limits.holdPct}% of a limit, the backlog starts nothing new${isMixed ? " with that CLI" : ""}.`
      : "Your plan's limits show here once an agent has reported them.",
    dailyBudgetUsd && `Today's budget is ${dollars(dailyBudgetUsd)}.`,
  ];
  return (
    <section class="meters" aria-label="Limits">
      {plans.flatMap(([name, plan]) =>
        WINDOWS.map(([key, label]) => {
          const window = plan[key];
          return (
            window && (
              <Meter
                key={`${name} ${key}`}
                label={isMixed ? `${visible(providerTitle(name))}: ${label}` : label}
                pct={window.usedPct}
                warnPct={limits.holdPct}
                note={`Resets ${moment(window.resetsAt)}`}
              />
            )
          );
        }),
      )}
      <p class="muted">{notes.filter(Boolean).join(" ")}</p>
    </section>
  );
}
