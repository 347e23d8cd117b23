"""Limits on JSON from an agent. Decoded, 16 MiB of `[],` would take 400 MB and several seconds."""

from typing import Any

from shepherd.domain.errors import TooLarge

MAX_DEPTH = 100
MAX_VALUES = 200_000
TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep. Flatten it."

_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'",[{'))


def check_count(body: bytes) -> None:
    """Raise TooLarge if the body holds too many values. It is not decoded for that."""
    if len(body) <= MAX_VALUES or len(body.translate(None, _ALL_BUT_MARKS)) <= MAX_VALUES:
        return
    # Most of those marks may be inside strings, as in a large source file.
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _ALL_BUT_MARKS)
    most_quotes = 4 * MAX_VALUES  # A string, and its key.
    if marks.count(b'"') > most_quotes or sum(map(len, marks.split(b'"')[::2])) > MAX_VALUES:
        raise TooLarge(f"The body holds more than {MAX_VALUES:,} JSON values. Send less.")


def check_depth(decoded: dict[str, Any]) -> None:
    level: list[Any] = [decoded]
    for _ in range(MAX_DEPTH):
        children = (c for v in level for c in (v.values() if type(v) is dict else v))
        level = [child for child in children if type(child) in (dict, list)]
        if not level:
            return
    raise TooLarge(TOO_DEEP)
