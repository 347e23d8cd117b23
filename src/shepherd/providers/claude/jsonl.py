"""Reads the JSON lines of a transcript. An agent can forge them, so they may have any form."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

from shepherd.domain.responses import Json

# What reading an entry of an unexpected form can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
_MAX_LINE_BYTES = 16 * 1024 * 1024


def next_line(file: BinaryIO) -> bytes | None:
    """Read a complete line, or return None if it has only been partly written.

    A line that is too long to hold in memory is skipped, and only its start is returned.
    """
    line = rest = file.readline(_MAX_LINE_BYTES)
    while len(rest) == _MAX_LINE_BYTES and not rest.endswith(b"\n"):
        line, rest = line[:100], file.readline(_MAX_LINE_BYTES)
    return line if rest.endswith(b"\n") else None


def entries(
    file: BinaryIO, start: int, end: float = math.inf, marker: bytes = b""
) -> Iterator[Json]:
    """Parse the lines that contain the marker. A partial first line is skipped as malformed."""
    file.seek(start)
    while file.tell() < end and (line := next_line(file)):
        if marker in line:
            with suppress(*MALFORMED):
                yield json.loads(line)


def blocks(content: str | list[Json]) -> list[Json]:
    """Return a message's content as blocks. A plain string stands for one block of text."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def time_ms(entry: Json) -> int:
    return int(datetime.fromisoformat(entry["timestamp"]).timestamp() * 1000)
