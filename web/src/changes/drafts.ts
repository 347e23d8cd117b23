// Comments that are not sent yet. They are kept in the browser as they are typed.
import type { Signal } from "@preact/signals";
import type { Diff, FileDiff, Side } from "../api/types";
import { stored } from "../state/stored";
import { linesOn } from "./patch";

export interface Draft {
  id: string;
  path: string;
  side: Side;
  line: number;
  endLine: number;
  text: string;
  /** The commit whose lines these are, and what they say. */
  commit: string;
  quote: string[];
}

export interface Drafts {
  text: string;
  comments: Draft[];
}

export const NO_DRAFTS: Drafts = { text: "", comments: [] };
const bySession = new Map<string, Signal<Drafts>>();

export function draftsOf(id: string): Signal<Drafts> {
  const drafts = bySession.get(id) ?? stored(`comments:${id}`, NO_DRAFTS, { shared: true });
  bySession.set(id, drafts);
  return drafts;
}

export function change(drafts: Signal<Drafts>, fields: Partial<Drafts>) {
  const next = { ...drafts.value, ...fields };
  drafts.value = next.text || next.comments.length ? next : NO_DRAFTS;
}

export function put(drafts: Signal<Drafts>, draft: Draft) {
  const { comments } = drafts.value;
  const at = comments.findIndex(({ id }) => id === draft.id);
  change(drafts, { comments: at < 0 ? [...comments, draft] : comments.with(at, draft) });
}

export const remove = (drafts: Signal<Drafts>, ...gone: Draft[]) =>
  change(drafts, {
    comments: drafts.value.comments.filter(({ id }) => !gone.some((draft) => draft.id === id)),
  });

const commitOf = (diff: Diff, side: Side) => (side === "new" ? diff.head : diff.base);

export function onLines(diff: Diff, file: FileDiff, side: Side, from: number, to: number) {
  const [line, endLine] = [Math.min(from, to), Math.max(from, to)];
  const quote = linesOn(file, side)
    .filter((row) => (row[side] ?? 0) >= line && (row[side] ?? 0) <= endLine)
    .map(({ text }) => text);
  return { path: file.path, side, line, endLine, commit: commitOf(diff, side), quote };
}

/** Move a draft to where its lines are in this diff. Returns nothing if they are not in it. */
export function placed(draft: Draft, diff: Diff): Draft | undefined {
  const { side, quote } = draft;
  const file = diff.files.find(({ path }) => path === draft.path);
  const rows = file ? linesOn(file, side) : [];
  const commit = commitOf(diff, side);
  if (draft.commit === commit)
    return rows.some((row) => row[side] === draft.endLine) ? draft : undefined;
  const [nearest] = rows
    .flatMap((row, at) =>
      quote.every((text, n) => rows[at + n]?.text === text)
        ? [{ line: row[side] ?? 0, endLine: rows[at + quote.length - 1]?.[side] ?? 0 }]
        : [],
    )
    .sort((a, b) => Math.abs(a.line - draft.line) - Math.abs(b.line - draft.line));
  return nearest && { ...draft, ...nearest, commit };
}

export const linesOf = ({ side, line, endLine }: Draft) =>
  `${side === "old" ? "old " : ""}${line === endLine ? `line ${line}` : `lines ${line}–${endLine}`}`;

const MAX_QUOTED = 10;

/** The body of the one message. A comment whose lines have changed goes along as prose. */
export function messageFrom({ text, comments }: Drafts, diff: Diff) {
  const prose = [text.trim()];
  const lines = [];
  for (const written of comments.filter((draft) => draft.text.trim())) {
    const draft = written.commit === commitOf(diff, written.side) ? written : placed(written, diff);
    if (draft) {
      const { path, side, line, endLine } = draft;
      lines.push({ path, side, line, endLine: endLine > line ? endLine : null, text: draft.text });
    } else {
      const quote = written.quote.slice(0, MAX_QUOTED).map((line) => `> ${line.slice(0, 200)}`);
      const where = `On an earlier version of ${written.path}, ${linesOf(written)}:`;
      prose.push([where, ...quote, written.text].join("\n"));
    }
  }
  const whole = prose.filter(Boolean).join("\n\n") || undefined;
  return { head: diff.head, base: diff.base, text: whole, comments: lines };
}
