"""Reads marks such as `(after 1, 3-5)`, with which a checklist's items wait for each other."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from shepherd.domain.errors import BadInput
from shepherd.domain.list_layout import Item, Line

_MAX_WAITS = 200_000
_NUMBER = r"(?:(?:item|task|step|no\.)s?\s*+)?#?(\d{1,9})(?!\d)"
_RANGE = re.compile(rf"{_NUMBER}(?:\s*+(?:[-–—]|to|through|\.\.)\s*+{_NUMBER})?", re.I)
_FILLER = re.compile(r"(?:[\s,;&+]|and|or|(?:is|are)\s+done)*+", re.I)
# Inline code is matched too, so that a mark inside it is left alone.
_MARK = re.compile(
    r"`[^`\n]*`|(?:\n *+|[^\S\n]{0,8})(?P<emphasis>[*_]{0,2})[(\[] ?"
    r"(?:after|depends\s+on|needs|requires|blocked\s+by):?(?P<items>[^()\[\]]{1,200})"
    r"[)\]](?!\()(?P=emphasis)(?:\.$)?",
    re.I | re.M,
)


def is_in(item: Item) -> bool:
    return any(_split(block.text)[1] for block in _blocks(item) if block.kind != "code")


def read(items: list[Item]) -> None:
    """Move each item's marks from its text into its `after`. Raise BadInput for an unclear one."""
    numbering, waits = _Numbering(items), 0
    for position, item in enumerate(items, 1):
        for number in _numbers(item, _take_marks(item)) if not item.done else ():
            item.after.append(numbering.position_of(number, item, position))
            if (waits := waits + 1) > _MAX_WAITS:
                raise BadInput(f"A list may have {_MAX_WAITS:,} waits. Use --in-order instead.")


def _blocks(item: Item) -> Iterator[Line]:
    """Join consecutive lines of one kind, since a mark itself may be wrapped."""
    for _, group in groupby(item.lines, lambda line: line.kind):
        lines = list(group)
        yield lines[0]._replace(text="\n".join(line.text for line in lines))


def _split(text: str) -> tuple[str, list[str]]:
    """Return the text without its marks, and what each mark names."""
    marks: list[str] = []

    def take(found: re.Match[str]) -> str:
        rest, count = _RANGE.subn(" ", found["items"] or "")
        if not (count and _FILLER.fullmatch(rest)):  # Prose, such as `(after 3 retries)`.
            return found[0]
        marks.append(found["items"])
        return ""

    return _MARK.sub(take, text), marks


def _take_marks(item: Item) -> list[str]:
    lines, marks = list[Line](), list[str]()
    for block in _blocks(item):
        text, found = (block.text, []) if block.kind == "code" else _split(block.text)
        if found and block.kind == "sub-item":
            raise BadInput(
                f"A sub-item of line {item.line} waits for another item, but it is only a part of "
                "that line's task. Move the mark to that line, or unindent the sub-item."
            )
        lines += (block._replace(text=line) for line in text.split("\n"))
        marks += found
    item.lines = lines
    return marks


def _numbers(item: Item, marks: list[str]) -> Iterator[int]:
    for mark in marks:
        if re.search(r"\bor\b", mark, re.IGNORECASE):
            raise BadInput(
                f"Line {item.line} waits for one item or another, but a task waits for all that it "
                "names. Name only those that it needs."
            )
        for ends in _RANGE.findall(mark):
            numbers = sorted(int(end) for end in ends if end)
            yield from range(numbers[0], numbers[-1] + 1)


class _Numbering:
    """Finds the item that a number means: by its own number if it has one, else by counting."""

    def __init__(self, items: list[Item]) -> None:
        self._items, numbers = items, [item.label for item in items]
        if (first := numbers[0] if items else None) is not None and set(numbers) == {first}:
            numbers = list(range(first, first + len(items)))  # Markdown shows these counted up.
        self._is_numbered = None not in numbers
        self._positions: defaultdict[int | None, list[int]] = defaultdict(list)
        for position, number in enumerate(numbers, 1):
            self._positions[number].append(position)

    def position_of(self, number: int, waiting: Item, own_position: int) -> int:
        found = set(self._positions.get(number, ()))
        if not self._is_numbered and 0 < number <= len(self._items):
            found.add(number)
        problem = f"Line {waiting.line} waits for item {number}"
        if len(found) > 1:
            first, second, *_ = (self._items[position - 1].line for position in sorted(found))
            raise BadInput(
                f"{problem}, which could be the one on line {first} or on line {second}. "
                "Give every item a number of its own."
            )
        if found - {own_position}:
            return found.pop()
        how = "by the number in front of it"
        if not self._is_numbered:
            how = f"counting the list's {len(self._items)} from 1, ticked ones included"
        raise BadInput(
            f"{problem}, which is {'itself' if found else 'not in the list'}. Name another item, "
            f"{how}. If those words are not meant as a wait, put them in `backticks`."
        )
