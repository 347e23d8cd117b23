"""Follows lines from one version of a file to another, by the diff between them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_HUNK_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)


class Edit(NamedTuple):
    """Replaces ``removed`` lines, starting at old line ``start``, with ``added`` lines."""

    start: int
    removed: int
    added: int


def edits_in(patch: str) -> list[Edit]:
    """Read a unified diff of one file that was made with no lines of context."""
    edits = []
    for start, removed, added in _HUNK_HEADER.findall(patch):
        # A hunk that only adds is numbered by the line before it.
        first = int(start) + (removed == "0")
        edits.append(Edit(first, int(removed or 1), int(added or 1)))
    return edits


def follow(edits: Iterable[Edit], first: int, last: int) -> tuple[int, int] | None:
    """Return where a range of lines is after the edits, or None if any edit falls within it."""
    shift = 0
    for edit in edits:
        if edit.start + edit.removed <= first:
            shift += edit.added - edit.removed
        elif edit.start <= last:
            return None
    return first + shift, last + shift
