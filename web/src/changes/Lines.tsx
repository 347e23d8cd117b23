import type { Signal } from "@preact/signals";
import { Fragment } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Diff, FileDiff, Finding, Side } from "../api/types";
import { FindingText } from "../shipping/Findings";
import { count } from "../text/format";
import { Shortened } from "../text/LongText";
import { visible } from "../text/visible";
import { memo } from "../ui/memo";
import { Code } from "./Code";
import { Comment, writing } from "./Comment";
import { type Token, useColours } from "./colours";
import { change, type Draft, type Drafts, onLines, put } from "./drafts";
import { hunksOnly, type Row, rowsOf, sideBySide } from "./patch";

export const STEP_ROWS = 600;
const WHOLE_FILE_ROWS = 3_000;
const SIGNS = { added: "+", removed: "−" } as Record<string, string>;

export interface Remarks {
  comments: Draft[];
  findings: Finding[];
}

interface Props extends Remarks {
  diff: Diff;
  file: FileDiff;
  split: boolean;
  /** Omitted where comments cannot be sent. */
  drafts?: Signal<Drafts>;
}

export function Lines({ diff, file, split, drafts, comments, findings }: Props) {
  const all = rowsOf(file);
  const [asked, setAsked] = useState(STEP_ROWS);
  const commentsOn = (row: Row) => comments.filter(({ side, endLine }) => row[side] === endLine);
  const findingsOn = (row: Row) => findings.filter(({ line }) => line && row.new === line);
  const lastRemark = all.findLastIndex((row) => commentsOn(row).length + findingsOn(row).length);
  const limit = Math.max(
    asked,
    hunksOnly.has(file) ? WHOLE_FILE_ROWS : 0,
    Math.ceil((lastRemark + 1) / STEP_ROWS) * STEP_ROWS,
  );
  const rows = useMemo(() => all.slice(0, limit), [all, limit]);
  const pairs = useMemo(() => (split ? sideBySide(rows) : rows.map((row) => [row])), [rows, split]);
  const colours = useColours(file.path, rows);
  const table = useRef<HTMLDivElement>(null);

  function choose({ target, shiftKey }: MouseEvent) {
    const at = (target as HTMLElement).closest<HTMLElement>("[data-line]")?.dataset;
    if (!at || !drafts) return;
    const [side, line] = [at.side as Side, Number(at.line)];
    const open = comments.find(({ id }) => id === writing.value);
    if (open?.side === side && (shiftKey || !open.text)) {
      const from = line < open.line ? open.endLine : open.line;
      put(drafts, { ...open, ...onLines(diff, file, side, from, line) });
      table.current?.querySelector("textarea")?.focus();
      return;
    }
    const id = Math.random().toString(36).slice(2);
    const draft = { id, text: "", ...onLines(diff, file, side, line, line) };
    change(drafts, { comments: [...drafts.value.comments.filter(({ text }) => text), draft] });
    writing.value = id;
  }

  function walk(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !(event.target as HTMLElement).dataset.line) return;
    event.preventDefault();
    const numbers = [...(table.current?.querySelectorAll<HTMLElement>("[data-line]") ?? [])];
    numbers[numbers.indexOf(event.target as HTMLElement) + step]?.focus();
  }

  const focusLine = ({ side, endLine }: Draft) =>
    table.current
      ?.querySelector<HTMLElement>(`[data-side="${side}"][data-line="${endLine}"]`)
      ?.focus();

  const isCovered = (row: Row, side: Side) =>
    comments.some(
      (c) => c.side === side && (row[side] ?? 0) >= c.line && (row[side] ?? 0) <= c.endLine,
    );

  function half(row: Row | undefined, n: number) {
    if (!row) return <div key={n} class="line missing" />;
    const side = (split ? n === 0 : row.kind === "removed") ? "old" : "new";
    return (
      <Line
        key={n}
        row={row}
        side={side}
        both={!split}
        covered={isCovered(row, side)}
        tokens={colours.get(row)}
        disabled={!drafts}
      />
    );
  }

  const digits = String(
    Math.max(...rows.slice(-3).map((row) => Math.max(row.old ?? 0, row.new ?? 0))),
  );
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it listens for the buttons in it
    <div
      ref={table}
      class={split ? "lines split" : "lines"}
      style={{ "--digits": Math.max(2, digits.length) }}
      onClick={choose}
      onKeyDown={walk}
    >
      {pairs.map((pair, n) => {
        const [first] = pair;
        if (first?.kind === "hunk" || first?.kind === "note") {
          return (
            <div key={n} class={first.kind}>
              {visible(first.text)}
            </div>
          );
        }
        const present = [...new Set(pair)].filter((row) => row !== undefined);
        return (
          <Fragment key={n}>
            {split ? <div class="pair">{pair.map(half)}</div> : half(first, 0)}
            {present.flatMap(findingsOn).map((finding, n) => (
              <Remark key={n} finding={finding} />
            ))}
            {drafts &&
              present
                .flatMap(commentsOn)
                .map((draft) => (
                  <Comment
                    key={draft.id}
                    draft={draft}
                    drafts={drafts}
                    onDone={() => focusLine(draft)}
                  />
                ))}
          </Fragment>
        );
      })}
      {all.length > limit && (
        <Shortened
          missing={count(all.length - limit, "more line")}
          isLastStep={all.length - limit <= 2 * STEP_ROWS}
          onMore={() => setAsked(limit + 2 * STEP_ROWS)}
        />
      )}
    </div>
  );
}

export function Remark({ finding, located }: { finding: Finding; located?: boolean }) {
  return (
    <div class="remark" data-finding={finding.line ?? 0}>
      <FindingText finding={finding}>
        <b>Reviewer{located && finding.line ? ` on line ${finding.line}` : ""}</b>
      </FindingText>
    </div>
  );
}

interface LineProps {
  row: Row;
  side: Side;
  both: boolean;
  covered: boolean;
  tokens: Token[] | undefined;
  disabled: boolean;
}

const Line = memo(({ row, side, both, covered, tokens, disabled }: LineProps) => (
  <div class={`line ${row.kind}${covered ? " covered" : ""}`}>
    <button
      type="button"
      tabIndex={-1}
      disabled={disabled}
      data-side={side}
      data-line={row[side]}
      aria-label={`${row.kind === "same" ? "Unchanged" : row.kind === "added" ? "Added" : "Removed"} line ${row[side]}`}
    >
      {both && <span class="before" data-text={row.old} />}
      <span data-text={both ? row.new : row[side]} />
      <span class="sign" data-text={SIGNS[row.kind]} />
    </button>
    <Code row={row} tokens={tokens} />
  </div>
));
