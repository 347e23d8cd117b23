// Markdown becomes elements token by token. No HTML is ever parsed, and no image is fetched.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { LongText } from "./LongText";
import { visible } from "./visible";

const MAX_CHARS = 100_000;
const MAX_MARKS_IN_A_PARAGRAPH = 1_000;
const TOO_DEEP = /^[> \t]{100}/m;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: "\u00a0" };

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => parse(text) ?? <LongText text={text} />, [text]);
  return <div class="markdown">{content}</div>;
}

/** Return nothing for text that would freeze the page: matching delimiters takes quadratic time. */
function parse(text: string): ComponentChildren {
  const hasTooManyMarks = (paragraph: string) =>
    (paragraph.match(/[*_[<>~`]/g)?.length ?? 0) > MAX_MARKS_IN_A_PARAGRAPH;
  if (text.length > MAX_CHARS || TOO_DEEP.test(text) || text.split("\n\n").some(hasTooManyMarks))
    return undefined;
  try {
    return all(Lexer.lex(visible(text)));
  } catch {
    return undefined; // The nesting overflowed the stack.
  }
}

const all = (tokens: Token[]): ComponentChildren => tokens.map((t) => one(t as MarkedToken));

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
      return null;
    case "heading":
      return <p class={`heading level-${token.depth}`}>{all(token.tokens)}</p>;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = token.items.map((item, n) => <li key={n}>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "link":
      return anchor(token, all(token.tokens));
    case "image":
      return anchor(token, `Image: ${token.text || token.href}`);
    case "escape":
      return token.text;
    case "text":
      return token.tokens
        ? all(token.tokens)
        : token.text.replace(/&(amp|lt|gt|quot|nbsp);/g, (whole, name) => ENTITIES[name] ?? whole);
    default:
      return token.raw;
  }
}

function anchor({ href, raw }: Tokens.Link | Tokens.Image, label: ComponentChildren) {
  if (!/^https?:\/\//i.test(href)) return raw;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table) {
  const row = (cells: Tokens.TableCell[]) => (
    <tr>
      {cells.map((cell) =>
        h(cell.header ? "th" : "td", { style: { textAlign: cell.align } }, all(cell.tokens)),
      )}
    </tr>
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="table-scroller" tabIndex={0}>
      <table>
        <thead>{row(header)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}
