"""Finds the items of a Markdown list as people type it, and the lines that belong to each."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from shepherd.domain.errors import BadInput

MAX_LINES = 50_000

_BULLET = r"(?:[-*+•◦–—]|\(?\d{1,4}[.)])"
_BOX = r"(?P<box>\[\s*+[xX✓✔-]?\s*+\](?!\()|[☐□⬜☑☒✅]\ufe0f?)"
_ITEM = re.compile(rf"(?P<indent>\s*)(?:(?:{_BULLET}\s*)?{_BOX}\s*|{_BULLET}(?:\s+|$))(?P<text>.*)")
_NUMBER = re.compile(r"\(?(\d{1,4})[.)](?!\d)")
# Invisible characters from editors, and colour codes from terminals.
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1b\[[0-9;]*m")
_DONE = re.compile("[xX✓✔☑☒✅-]")
_FENCE = re.compile(r"\s*(```|~~~)")
_DECORATION = re.compile(r"\s*(#{1,6}\s.*|([-*_=]\s*){3,}|<!--.*-->\s*)")
# A line of only these words says when the list is due, and nothing that an agent would need.
_TITLE_WORD = re.compile(
    r"today|tonight|tomorrow|overnight|morning|afternoon|evening|week(?:end)?|sprint|now|next|later"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|todos?|to|do|backlog|queue|plan|(?:check)?list"
    r"|tasks|things|chores|for|my|the|this|s|\d+",
    re.IGNORECASE,
)


class Line(NamedTuple):
    number: int
    text: str
    kind: Literal["own", "sub-item", "code"] = "own"


@dataclass
class Item:
    lines: list[Line]
    indent: int = 0
    done: bool = False
    label: int | None = None  # The number that is written in front of it.
    after: list[int] = field(default_factory=list)  # Other items, counted from 1.

    @classmethod
    def of(cls, prompt: str) -> "Item":
        return cls([Line(1, prompt)])

    @property
    def line(self) -> int:
        return self.lines[0].number

    @property
    def prompt(self) -> str:
        more = textwrap.dedent("\n".join(line.text for line in self.lines[1:]))
        return f"{self.lines[0].text}\n{more}".strip()


@dataclass
class Layout:
    has_boxes: bool
    items: list[Item] = field(default_factory=list)
    other_lines: list[str] = field(default_factory=list)  # Headings and rules are not listed.
    prose_line: int | None = None  # The first of the other lines that is not just a title.
    wrapped_line: int | None = None  # The first line that continues an item with no indent.


def read(text: str) -> Layout:
    lines = _INVISIBLE.sub("", text).splitlines()
    if len(lines) > MAX_LINES:
        raise BadInput(f"A list may have {MAX_LINES:,} lines. Split it, or add it with --one.")
    lines = _unfenced([line.rstrip() for line in lines])
    lines = [re.sub(r"^\s+", lambda s: " " * len(s[0].expandtabs(4)), line) for line in lines]
    matches = _matches(lines)
    layout = Layout(has_boxes=any(found and found["box"] for found in matches))
    current: Item | None = None
    sub_indent: int | None = None  # The indent of the sub-item that the lines now belong to.
    for number, (line, found) in enumerate(zip(lines, matches, strict=True), 1):
        indent = len(line) - len(line.lstrip())
        if current and (found is False or not line):
            current.lines.append(Line(number, line, "code" if found is False else "own"))
        elif current and indent > current.indent + 1:
            if sub_indent is None or indent <= sub_indent:
                sub_indent = indent if found else None
            current.lines.append(Line(number, line, "own" if sub_indent is None else "sub-item"))
        elif found and (found["box"] or not layout.has_boxes):
            current, sub_indent = _item(number, indent, found), None
            layout.items.append(current)
        elif _DECORATION.fullmatch(line) or not line:
            current = None
        elif current and not found and current.lines[-1].text and not _starts_section(line):
            current.lines.append(Line(number, line, current.lines[-1].kind))
            layout.wrapped_line = layout.wrapped_line or number
        else:
            current = None
            layout.other_lines.append(line.strip())
            if not _is_title(line):
                layout.prose_line = layout.prose_line or number
    return layout


def _item(number: int, indent: int, found: re.Match[str]) -> Item:
    words = found["text"].strip()
    struck_out = words.startswith("~~") and words.endswith("~~")
    label = _NUMBER.match(found[0].lstrip()) or _NUMBER.match(words)  # As in `- [ ] 3. Release`.
    return Item(
        [Line(number, words)],
        indent=indent,
        done=struck_out or bool(_DONE.search(found["box"] or "")),
        label=int(label[1]) if label else None,
    )


def _is_title(line: str) -> bool:
    words = re.findall(r"[^\W_]+", line)
    return bool(words) and all(map(_TITLE_WORD.fullmatch, words))


def _starts_section(line: str) -> bool:
    return line.rstrip("*_").endswith(":") and _is_title(line)


def _matches(lines: list[str]) -> list[re.Match[str] | Literal[False] | None]:
    """Match each line as an item. False marks a line in a code block, which is never an item."""
    results: list[re.Match[str] | Literal[False] | None] = []
    in_code = False
    for line in lines:
        is_fence = bool(_FENCE.match(line))
        plain = _DECORATION.fullmatch(line)
        results.append(False if in_code or is_fence else None if plain else _ITEM.fullmatch(line))
        in_code ^= is_fence
    return results


def _unfenced(lines: list[str]) -> list[str]:
    """Remove a code fence around the whole text, as in a list copied from a chat."""
    filled = [number for number, line in enumerate(lines) if line]
    if len(filled) > 2 and all(_FENCE.match(lines[n]) for n in (filled[0], filled[-1])):
        return ["" if n in (filled[0], filled[-1]) else line for n, line in enumerate(lines)]
    return lines
