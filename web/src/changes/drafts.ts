// Comments that are not sent yet. They are kept in the browser as they are typed.
import { type Signal, signal } from "@preact/signals";
import { api, call, withId } from "../api/client";
import type { Diff, FileDiff, Schemas, Side } from "../api/types";
import { stored } from "../state/stored";
import { linesOn } from "./patch";

export interface Draft {
  id: string;
  path: string;
  oldPath?: string | null;
  side: Side;
  line: number;
  endLine: number;
  text: string;
  /** The commit that these lines belong to, and their text. */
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
  const { path, oldPath } = file;
  return { path, oldPath, side, line, endLine, commit: commitOf(diff, side), quote };
}

type Lines = Schemas["LineRange"];

/** Where the server found each range of lines in another commit, or null if they changed. */
const followed = signal(new Map<string, Lines | null>());
const MAX_RANGES = 200;

/** A renamed file has another name on the old side. */
const pathOn = (file: { path: string; oldPath?: string | null }, side: Side) =>
  (side === "old" && file.oldPath) || file.path;

const rangeOf = (draft: Draft) => ({
  commit: draft.commit,
  path: pathOn(draft, draft.side),
  line: draft.line,
  endLine: draft.endLine,
});

const keyOf = (draft: Draft, diff: Diff) =>
  JSON.stringify([commitOf(diff, draft.side), rangeOf(draft)]);

/** The drafts that were written on another commit, and that `follow` has not located yet. */
export const unfollowed = (drafts: Draft[], diff: Diff) =>
  drafts.filter(
    (draft) =>
      draft.commit !== commitOf(diff, draft.side) && !followed.value.has(keyOf(draft, diff)),
  );

/** Ask where these drafts' lines are in this diff. Equal text elsewhere is not the same line. */
export async function follow(id: string, drafts: Draft[], diff: Diff) {
  for (const side of ["old", "new"] as const) {
    const left = unfollowed(drafts, diff).filter((draft) => draft.side === side);
    while (left.length > 0) {
      const asked = left.splice(0, MAX_RANGES);
      const body = { to: commitOf(diff, side), ranges: asked.map(rangeOf) };
      const found = await call(api.POST("/api/sessions/{id}/lines", { ...withId(id), body }));
      const answers = asked.map((draft, n) => [keyOf(draft, diff), found[n] ?? null] as const);
      followed.value = new Map([...followed.value, ...answers]);
    }
  }
}

/** Move a draft to where `follow` found its lines. Returns nothing if they have changed. */
export function moved(draft: Draft, diff: Diff): Draft | undefined {
  const { side } = draft;
  const commit = commitOf(diff, side);
  const lines = draft.commit === commit ? rangeOf(draft) : followed.value.get(keyOf(draft, diff));
  if (!lines) return undefined;
  const file = diff.files.find((each) => pathOn(each, side) === lines.path);
  return { ...draft, ...lines, commit, path: file?.path ?? lines.path, oldPath: file?.oldPath };
}

/** As `moved`, but only if this diff shows those lines. */
export function placed(draft: Draft, diff: Diff): Draft | undefined {
  const now = moved(draft, diff);
  const file = diff.files.find(({ path }) => path === now?.path);
  const rows = file ? linesOn(file, draft.side) : [];
  return rows.some((row) => row[draft.side] === now?.endLine) ? now : undefined;
}

export const linesOf = ({ side, line, endLine }: Draft) =>
  `${side === "old" ? "old " : ""}${line === endLine ? `line ${line}` : `lines ${line}–${endLine}`}`;

const MAX_QUOTED = 10;

/** Combine the drafts into one message. A comment whose lines have changed is sent as prose. */
export async function messageFrom(id: string, { text, comments }: Drafts, diff: Diff) {
  await follow(id, comments, diff);
  const prose = [text.trim()];
  const lines = [];
  for (const written of comments.filter((draft) => draft.text.trim())) {
    const draft = moved(written, diff);
    const isListed = diff.files.some(({ path }) => path === draft?.path);
    if (draft && (draft.side === "new" || isListed)) {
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
