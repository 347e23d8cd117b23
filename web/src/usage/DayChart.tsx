import { useState } from "preact/hooks";
import type { Totals } from "../api/types";
import { compact, dollars } from "../text/format";
import { costOf } from "./parts";

const DAY_MS = 86_400_000;
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const MEASURES = {
  Cost: { of: (totals: Totals) => totals.pricedCostUsd, spell: dollars },
  Tokens: { of: (totals: Totals) => totals.total, spell: compact },
};

/** The last days up to today, and any that the server's time zone adds at either end. */
function daysOf(byDay: Record<string, Totals>, days: number): string[] {
  const here = new Date();
  const known = Object.keys(byDay).map(Date.parse);
  const last = Math.max(Date.UTC(here.getFullYear(), here.getMonth(), here.getDate()), ...known);
  const first = Math.min(last - (days - 1) * DAY_MS, ...known);
  const day = (_: unknown, n: number) => new Date(first + n * DAY_MS).toISOString().slice(0, 10);
  return Array.from({ length: (last - first) / DAY_MS + 1 }, day);
}

interface Props {
  byDay: Record<string, Totals>;
  days: number;
  chosenDay: string | undefined;
  onChoose(day: string | undefined): void;
}

export function DayChart({ byDay, days, chosenDay, onChoose }: Props) {
  const priced = Object.values(byDay).some(({ pricedCostUsd }) => pricedCostUsd > 0);
  const [chosen, setChosen] = useState<keyof typeof MEASURES>();
  const [pointed, setPointed] = useState<string>();
  const measure = chosen ?? (priced ? "Cost" : "Tokens");
  const { of, spell } = MEASURES[measure];
  const all = daysOf(byDay, days);
  const top = Math.max(...Object.values(byDay).map(of), 0);
  const name = (day = "") => DAY.format(Date.parse(day));
  const describe = (day: string) => {
    const totals = byDay[day];
    return `${name(day)}: ${totals ? `${costOf(totals)}, ${compact(totals.total)} tokens` : "nothing"}`;
  };
  return (
    <section class="stack" aria-label="By day">
      <div class="row">
        <h2>By day</h2>
        <span class="muted grow clip">{pointed && describe(pointed)}</span>
        {(["Cost", "Tokens"] as const).map((label) => (
          <button
            type="button"
            key={label}
            class="quiet"
            aria-pressed={label === measure}
            onClick={() => setChosen(label)}
          >
            {label}
          </button>
        ))}
      </div>
      <div class="chart">
        <p class="muted">{top > 0 ? spell(top) : "Unpriced"}</p>
        <div class="columns">
          {all.map((day) => {
            const totals = byDay[day];
            const partial = measure === "Cost" && totals?.costUsd === null;
            return (
              // The keyboard chooses a day in the date field, which saves it up to 90 tab stops.
              <button
                type="button"
                key={day}
                tabIndex={-1}
                aria-label={describe(day)}
                aria-pressed={day === chosenDay}
                onClick={() => onChoose(day === chosenDay ? undefined : day)}
                onPointerEnter={() => setPointed(day)}
              >
                {totals && (
                  <span
                    class={partial ? "column partial" : "column"}
                    style={{ height: `${top && (100 * of(totals)) / top}%` }}
                  />
                )}
              </button>
            );
          })}
        </div>
        <p class="row muted">
          <span class="grow">{name(all[0])}</span> {name(all.at(-1))}
        </p>
      </div>
    </section>
  );
}
