// Parses a file's patch into rows.
import type { FileDiff, Side } from "../api/types";

export interface Row {
  kind: "same" | "added" | "removed" | "hunk" | "note";
  text: string;
  old?: number;
  new?: number;
  /** The line that this one replaces, or is replaced by. */
  partner?: Row;
}

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;
const MAX_SKIPPED = 20;
const parsed = new WeakMap<FileDiff, Row[]>();

/** For each file that is shown whole, the same file with only its hunks. */
export const hunksOnly = new WeakMap<FileDiff, FileDiff>();

export function rowsOf(file: FileDiff): Row[] {
  const rows = parsed.get(file) ?? parse(file.patch);
  parsed.set(file, rows);
  return rows;
}

function parse(patch: string): Row[] {
  const rows: Row[] = [];
  let [before, after] = [0, 0];
  for (const line of patch ? patch.replace(/\n$/, "").split("\n") : []) {
    const [sign, text] = [line[0], line.slice(1)];
    const hunk = HUNK.exec(line);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      rows.push({ kind: "hunk", text: line });
    } else if (sign === "-") {
      rows.push({ kind: "removed", text, old: before++ });
    } else if (sign === "+") {
      rows.push({ kind: "added", text, new: after++ });
    } else if (sign === " ") {
      rows.push({ kind: "same", text, old: before++, new: after++ });
    } else {
      rows.push({ kind: "note", text: sign === "\\" ? text.trim() : line });
    }
  }
  for (const [removed, added] of blocksOf(rows)) pairUp(removed, added);
  return rows;
}

/** Each change as its old and its new lines. Any other row is a block of its own, on both sides. */
function blocksOf(rows: Row[]): [Row[], Row[]][] {
  const blocks: [Row[], Row[]][] = [];
  let change: [Row[], Row[]] | undefined;
  for (const row of rows) {
    if (row.kind === "same" || row.kind === "hunk") {
      blocks.push([[row], [row]]);
      change = undefined;
    } else if (row.kind === "note") {
      blocks.push([[row], [row]]);
    } else {
      if (!change) {
        change = [[], []];
        blocks.push(change);
      }
      change[row.kind === "removed" ? 0 : 1].push(row);
    }
  }
  return blocks;
}

/** The length of two lines' common prefix plus that of their common suffix. */
function similarity(one: string, other: string): number {
  const [a, b] = [one.trim(), other.trim()];
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  return start + end;
}

/** Pair each line of the shorter side with its most similar line, preserving the order. */
function pairUp(removed: Row[], added: Row[]) {
  if (removed[0] === added[0]) return;
  const [few, many] = removed.length <= added.length ? [removed, added] : [added, removed];
  let skipped = 0;
  few.forEach((row, n) => {
    const spare = Math.min(many.length - few.length - skipped, MAX_SKIPPED);
    const choices = many.slice(n + skipped, n + skipped + spare + 1);
    const scores = choices.map(({ text }) => similarity(row.text, text));
    const best = scores.indexOf(Math.max(...scores));
    skipped += best;
    row.partner = choices[best];
    if (row.partner) row.partner.partner = row;
  });
}

/** The rows in two columns. A line stands beside the one that it replaces. */
export const sideBySide = (rows: Row[]) =>
  blocksOf(rows).flatMap(([left, right]) => {
    if (left[0] === right[0]) return [[left[0], right[0]]];
    const [lefts, rights] = [new Set(left), new Set(right)];
    const longer = left.length > right.length ? left : right;
    const pairs = longer.map((row) => (lefts.has(row) ? [row, row.partner] : [row.partner, row]));
    // If the rows are truncated within a change, a partner may be missing. No line may be dropped.
    const whole = [...lefts, ...rights].every(
      (row) => !row.partner || lefts.has(row.partner) || rights.has(row.partner),
    );
    return whole ? pairs : longer.map((_, n) => [left[n], right[n]]);
  });

export const folderOf = ({ path }: FileDiff) => path.slice(0, path.lastIndexOf("/") + 1);

/** Sort by folder, because git lists a folder's files both before and after its subfolders. */
export const byFolder = (files: FileDiff[]) =>
  files.toSorted((a, b) => Number(folderOf(a) > folderOf(b)) - Number(folderOf(a) < folderOf(b)));

export const linesOn = (file: FileDiff, side: Side) => rowsOf(file).filter((row) => row[side]);

/** A hash that changes whenever the file's diff does. */
export function fingerprint(file: FileDiff, head: string): string {
  const { path, patch, additions, deletions } = hunksOnly.get(file) ?? file;
  let hash = 0;
  // Without a patch, only the snapshot distinguishes one version from the next.
  for (const letter of `${path}\0${patch || head}`)
    hash = (Math.imul(hash, 31) + (letter.codePointAt(0) ?? 0)) | 0;
  return `${hash}+${additions}-${deletions}`;
}
