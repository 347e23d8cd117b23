import { diffLines } from "diff";
import { useMemo, useState } from "preact/hooks";
import { count } from "./format";
import { Shortened } from "./LongText";
import { Exact } from "./visible";

const FIRST_ROWS = 30;
const STEP_ROWS = 1_000;
const ROW_CHARS = 400;
const CONTEXT_LINES = 2;

interface Row {
  sign: "+" | "−" | " " | "";
  kind: "added" | "removed" | "same" | "muted";
  text: string;
}

const SIGNS = { added: "+", removed: "−", same: " ", muted: "" } as const;
const KINDS: Record<string, Row["kind"]> = { "+": "added", "-": "removed", " ": "same" };

/** Leave out the middle of a long run of unchanged lines. A number stands for those left out. */
function folded(lines: string[]): (string | number)[] {
  const hidden = lines.length - 2 * CONTEXT_LINES;
  return hidden > 1
    ? (lines as (string | number)[]).toSpliced(CONTEXT_LINES, hidden, hidden)
    : lines;
}

/** A very long line takes several rows, so that it too is shown a step at a time. */
function addLine(rows: Row[], kind: Row["kind"], line: string) {
  for (let at = 0; at === 0 || at < line.length; at += ROW_CHARS) {
    rows.push({ kind, sign: at ? "" : SIGNS[kind], text: line.slice(at, at + ROW_CHARS) });
  }
}

/** No line is left out. Those before the first hunk are headers, whatever they start with. */
function rowsOfPatch(patch: string): Row[] {
  const lines = patch.replace(/\n$/, "").split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const rows: Row[] = [];
  for (const [n, line] of lines.entries()) {
    const kind = n > firstHunk ? KINDS[line.charAt(0)] : undefined;
    addLine(rows, kind ?? "muted", kind ? line.slice(1) : line);
  }
  return rows;
}

function rowsOf(before: string, after: string, fold: boolean): Row[] {
  const small = before.length + after.length < 200_000;
  // If diffing would take too long, show the whole text as removed and added.
  const changes = (small &&
    diffLines(before, after, { timeout: 50, ignoreNewlineAtEof: true })) || [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
  const rows: Row[] = [];
  for (const { value, added, removed } of changes) {
    const kind = added ? "added" : removed ? "removed" : "same";
    const lines = value ? value.replace(/\n$/, "").split("\n") : [];
    for (const line of fold && kind === "same" ? folded(lines) : lines) {
      if (typeof line === "number") {
        rows.push({ kind: "muted", sign: "", text: `⋯ ${count(line, "unchanged line")}` });
      } else addLine(rows, kind, line);
    }
  }
  return rows;
}

interface Props {
  before: string;
  after: string;
  /** Fold what is unchanged and count the rest, so that a change far down is not missed. */
  wholeFile?: boolean;
}

export function Diff({ before, after, wholeFile = false }: Props) {
  const rows = useMemo(() => rowsOf(before, after, wholeFile), [before, after, wholeFile]);
  return <Rows rows={rows} wholeFile={wholeFile} />;
}

/** One file's unified diff. */
export function Patch({ text }: { text: string }) {
  return <Rows rows={useMemo(() => rowsOfPatch(text), [text])} />;
}

function Rows({ rows, wholeFile }: { rows: Row[]; wholeFile?: boolean }) {
  const lines = (sign: Row["sign"]) =>
    count(rows.filter((row) => row.sign === sign).length, "line");
  const [limit, setLimit] = useState(FIRST_ROWS);
  const rest = rows.length - limit;
  return (
    <div class="code diff">
      {wholeFile && (
        <p class="code-note">
          Removes {lines("−")} and adds {lines("+")}.
        </p>
      )}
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
