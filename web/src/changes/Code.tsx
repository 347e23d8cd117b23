import { diffWordsWithSpace } from "diff";
import { h } from "preact";
import { useState } from "preact/hooks";
import { count } from "../text/format";
import { Exact } from "../text/visible";
import { memo } from "../ui/memo";
import type { Token } from "./colours";
import type { Row } from "./patch";

const FIRST_CHARS = 2_000;
const STEP_CHARS = 50_000;
const MAX_HANG = 20;
const MAX_COMPARED_CHARS = 400;

/** The ranges in which a line differs from its partner, or none if most of the line differs. */
function changedIn({ kind, text, partner }: Row): [start: number, end: number][] {
  if (!partner || Math.max(text.length, partner.text.length) > MAX_COMPARED_CHARS) return [];
  const [before, after] = kind === "added" ? [partner.text, text] : [text, partner.text];
  const ranges: [number, number][] = [];
  const shared = Math.min(...[before, after].map((line) => line.length - line.trimStart().length));
  const from = before.slice(0, shared) === after.slice(0, shared) ? shared : 0;
  let [at, same] = [from, 0];
  for (const part of diffWordsWithSpace(before.slice(from), after.slice(from), {
    maxEditLength: 24,
  }) ?? []) {
    if (kind === "added" ? part.removed : part.added) continue;
    const end = at + part.value.length;
    const last = ranges.at(-1);
    if (!part.added && !part.removed) same += part.value.trim().length;
    else if (last && !text.slice(last[1], at).trim()) last[1] = end;
    else ranges.push([at, end]);
    at = end;
  }
  return same * 3 >= Math.max(before.trim().length, after.trim().length) ? ranges : [];
}

function marked(tokens: Token[], ranges: [number, number][]): Token[] {
  const edges = ranges.flat();
  const parts: Token[] = [];
  let at = 0;
  for (const [text, className] of tokens) {
    const [start, end] = [at, at + text.length];
    for (const edge of [...edges.filter((edge) => edge > start && edge < end), end]) {
      const inside = ranges.some(([from, to]) => from <= at && at < to);
      parts.push([text.slice(at - start, edge - start), inside ? `${className} word` : className]);
      at = edge;
    }
  }
  return parts;
}

/** Let a long call wrap after its opening bracket, instead of in the middle of a name. */
const breakable = (text: string) =>
  text.split(/(?<=\()/).flatMap((part) => (part.endsWith("(") ? [part, h("wbr", null)] : part));

export const Code = memo(({ row, tokens }: { row: Row; tokens: Token[] | undefined }) => {
  const [limit, setLimit] = useState(FIRST_CHARS);
  const rest = row.text.length - limit;
  const parts = marked(tokens ?? [[row.text.slice(0, limit), ""]], changedIn(row));
  // In a file with Windows line endings, a mark on every line would hide the ones that matter.
  const plainEnding = rest <= 0 && row.partner?.text.endsWith("\r") !== false;
  const indent = (/^[ \t]*/.exec(row.text)?.[0] ?? "").replaceAll("\t", "    ").length;
  const hang = Math.min(4 + indent - (indent % 4), MAX_HANG);
  return (
    <code class={indent ? "indented" : undefined} style={indent ? { "--hang": hang } : undefined}>
      {parts.map(([part, className], n) => {
        const text = plainEnding && n === parts.length - 1 ? part.replace(/\r$/, "") : part;
        const exact = /[^\t -~]/.test(text) ? <Exact text={text} /> : breakable(text);
        return className ? (
          <span key={n} class={className}>
            {exact}
          </span>
        ) : (
          exact
        );
      })}
      {rest > 0 && (
        <button type="button" class="link" onClick={() => setLimit(limit + STEP_CHARS)}>
          {count(rest, "more character")}
        </button>
      )}
    </code>
  );
});
