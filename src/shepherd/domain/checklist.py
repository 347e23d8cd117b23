"""Parses a loosely formatted Markdown checklist into tasks."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Literal

from shepherd.domain.errors import BadInput

MAX_LINES = 50_000

_BULLET = r"(?:[-*+•◦–—]|\(?\d{1,4}[.)])"
_BOX = r"(?P<box>\[\s*+[xX✓✔-]?\s*+\](?!\()|[☐□⬜☑☒✅]\ufe0f?)"
_ITEM = re.compile(rf"(?P<indent>\s*)(?:(?:{_BULLET}\s*)?{_BOX}\s*|{_BULLET}(?:\s+|$))(?P<text>.*)")
# Invisible characters from editors, and colour codes from terminals.
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1b\[[0-9;]*m")
_DONE = re.compile("[xX✓✔☑☒✅-]")
_FENCE = re.compile(r"\s*(```|~~~)")
_DECORATION = re.compile(r"\s*(#{1,6}\s.*|([-*_=]\s*){3,}|<!--.*-->\s*)")
_AFTER = re.compile(
    r"\s*[(\[](?:after|depends on|needs):?((?:[\s,&#]|and)*\d(?:[\d\s,&#]|and)*)[)\]]\.?\s*$", re.I
)


@dataclass
class Item:
    line: int
    first_line: str
    indent: int = 0
    done: bool = False
    after: list[int] = field(default_factory=list)  # Other items, counted from 1.
    more: list[str] = field(default_factory=list)

    @property
    def prompt(self) -> str:
        return f"{self.first_line}\n{textwrap.dedent(chr(10).join(self.more))}".strip()


def parse(text: str) -> tuple[list[Item], list[str]]:
    """Return the items, and the lines that belong to no item.

    Text indented under an item is part of its prompt. Text that is not a list becomes one item.
    """
    lines = _INVISIBLE.sub("", text).splitlines()
    if len(lines) > MAX_LINES:
        raise BadInput(f"A list may have {MAX_LINES:,} lines. Split it, or add it with --one.")
    lines = _unfenced([line.rstrip() for line in lines])
    lines = [re.sub(r"^\s+", lambda s: " " * len(s[0].expandtabs(4)), line) for line in lines]
    has_boxes = any(found and found["box"] for found in _matches(lines))
    items: list[Item] = []
    other_lines: list[str] = []
    current: Item | None = None
    for number, (line, found) in enumerate(zip(lines, _matches(lines), strict=True), 1):
        indent = len(line) - len(line.lstrip())
        nested = current is not None and (indent > current.indent + 1 or found is False or not line)
        if current and nested:
            current.more.append(line)
        elif found and (found["box"] or not has_boxes):
            current = _item(number, indent, found)
            items.append(current)
        elif _DECORATION.fullmatch(line) or not line:
            current = None
        elif current and has_boxes and not found and current.more[-1:] != [""]:
            current.more.append(line)  # A long line that was wrapped with no indent.
        else:
            current = None
            other_lines.append(line.strip())
    if not has_boxes and (len(items) < 2 or other_lines):
        return ([Item(1, text.strip())] if text.strip() else []), []
    for position, item in enumerate(items, 1):
        for other in item.after:
            if not 0 < other <= len(items) or other == position:
                raise BadInput(
                    f"Line {item.line} waits for item {other}. Name another item, counting the "
                    f"list's {len(items)} from 1, ticked ones included."
                )
    return items, other_lines


def _item(number: int, indent: int, found: re.Match[str]) -> Item:
    words, after = found["text"].strip(), _AFTER.search(found["text"][-200:])
    struck_out = words.startswith("~~") and words.endswith("~~")
    return Item(
        line=number,
        first_line=words.removesuffix(after[0].strip()).strip() if after else words,
        indent=indent,
        done=struck_out or bool(_DONE.search(found["box"] or "")),
        after=[int(other[:9]) for other in re.findall(r"\d+", after[1])] if after else [],
    )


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
