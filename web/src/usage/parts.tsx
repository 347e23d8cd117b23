// The parts that the overall usage view and an agent's usage tab share.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Totals } from "../api/types";
import { onFrame } from "../state/stream";
import { compact, dollars } from "../text/format";
import { visible } from "../text/visible";

const FIRST_ROWS = 10;
const REFRESH_AFTER_MS = 2_000;

/** Tokens without a price are never shown as free. */
export function costOf({ costUsd, pricedCostUsd }: Totals): string {
  if (costUsd !== null) return dollars(costUsd);
  return pricedCostUsd > 0 ? `${dollars(pricedCostUsd)} + unpriced` : "Unpriced";
}

/** Call `reload` soon after usage changes, and only once for a burst of changes. */
export function useUsageChanges(reload: () => void, sessionId?: string) {
  useEffect(() => {
    let timer: number | undefined;
    const stop = onFrame("session:usage", ({ id }) => {
      if (sessionId && id !== sessionId) return;
      timer ??= setTimeout(() => {
        timer = undefined;
        reload();
      }, REFRESH_AFTER_MS);
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [sessionId]);
}

export function Figures({ of }: { of: Totals & { unpricedModels: string[] } }) {
  const tokens = {
    Tokens: of.total,
    Input: of.input,
    Output: of.output,
    "Cache read": of.cacheRead,
    "Cache write": of.cacheWrite,
  };
  return (
    <>
      <dl class="figures">
        <div>
          <dt>Estimated cost</dt>
          <dd>{costOf(of)}</dd>
        </div>
        {Object.entries(tokens).map(([name, n]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd title={n.toLocaleString("en")}>{compact(n)}</dd>
          </div>
        ))}
      </dl>
      {of.unpricedModels.length > 0 && (
        <p class="notice">
          There is no price for {visible(of.unpricedModels.join(", ").slice(0, 300))}. Add one under{" "}
          <code>prices</code> in config.toml.
        </p>
      )}
    </>
  );
}

interface MeterProps {
  label: string;
  pct: number;
  warnPct: number;
  note: string;
}

export function Meter({ label, pct, warnPct, note }: MeterProps) {
  return (
    <div class={pct >= warnPct ? "meter high" : "meter"}>
      <p class="row">
        <span class="ask grow">{label}</span> {Math.round(pct)}%
      </p>
      <progress aria-label={label} max={100} value={pct} />
      <p class="muted">{note}</p>
    </div>
  );
}

interface BreakdownProps {
  by: string;
  parts: Record<string, Totals>;
  nameOf?(key: string): ComponentChildren;
}

/** A breakdown of usage, most expensive first. */
export function Breakdown({ by, parts, nameOf = visible }: BreakdownProps) {
  const [limit, setLimit] = useState(FIRST_ROWS);
  const rows = Object.entries(parts).sort(
    ([, a], [, b]) => b.pricedCostUsd - a.pricedCostUsd || b.total - a.total,
  );
  if (rows.length === 0) return null;
  return (
    <div class="breakdown">
      <table aria-label={`By ${by.toLowerCase()}`}>
        <thead>
          <tr>
            <th>{by}</th>
            <th>Tokens</th>
            <th>Cost</th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map(([key, totals]) => (
            <tr key={key}>
              <td>{nameOf(key)}</td>
              <td title={totals.total.toLocaleString("en")}>{compact(totals.total)}</td>
              <td>{costOf(totals)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button type="button" class="link" onClick={() => setLimit(limit * 10)}>
          Show more ({rows.length - limit} left)
        </button>
      )}
    </div>
  );
}
