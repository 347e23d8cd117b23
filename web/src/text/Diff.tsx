import { diffLines } from "diff";
import { useMemo, useState } from "preact/hooks";
import { count } from "./format";
import { Shortened } from "./LongText";
import { Exact } from "./visible";

const FIRST_ROWS = 30;
const STEP_ROWS = 1_000;
const ROW_CHARS = 400;

interface Row {
  sign: "+" | "−" | " " | "";
  kind: "added" | "removed" | "same";
  text: string;
}

function rowsOf(before: string, after: string): Row[] {
  const small = before.length + after.length < 200_000;
  // When comparing would take too long, "all of this goes, all of that comes" is still true.
  const changes = (small &&
    diffLines(before, after, { timeout: 50, ignoreNewlineAtEof: true })) || [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
  const rows: Row[] = [];
  for (const { value, added, removed } of changes) {
    const kind = added ? "added" : removed ? "removed" : "same";
    const sign = added ? "+" : removed ? "−" : " ";
    for (const line of value ? value.replace(/\n$/, "").split("\n") : []) {
      // A very long line takes several rows, so that it too is shown a step at a time.
      for (let at = 0; at === 0 || at < line.length; at += ROW_CHARS) {
        rows.push({ kind, sign: at ? "" : sign, text: line.slice(at, at + ROW_CHARS) });
      }
    }
  }
  return rows;
}

export function Diff({ before, after }: { before: string; after: string }) {
  const rows = useMemo(() => rowsOf(before, after), [before, after]);
  const [limit, setLimit] = useState(FIRST_ROWS);
  const rest = rows.length - limit;
  return (
    <div class="code diff">
      {rows.slice(0, limit).map(({ kind, sign, text }, n) => (
        <div key={n} class={kind}>
          <span class="sign">{sign}</span>
          <code>
            <Exact text={text} />
          </code>
        </div>
      ))}
      {rest > 0 && (
        <Shortened
          missing={count(rest, "more line")}
          isLastStep={rest <= STEP_ROWS}
          onMore={() => setLimit(limit + STEP_ROWS)}
        />
      )}
    </div>
  );
}
