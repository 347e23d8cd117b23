"""Limits on the size of a request body. The server and the sidecar enforce the same ones."""

from typing import Any

from shepherd.domain.errors import TooLarge

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_IN_FLIGHT_BYTES = 2 * MAX_BODY_BYTES  # The total of the bodies that one agent is still sending.
MAX_DEPTH = 100
MAX_VALUES = 200_000  # Decoding 16 MiB of `[],` would take 400 MB and several seconds.
TOO_LARGE = "The body is larger than 16 MiB. Send less."
TOO_MUCH_AT_ONCE = "This session is sending more than 32 MiB at once. Send one body at a time."
TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep. Flatten it."

_ALL_BUT_DELIMITERS = bytes(set(range(256)) - set(b'",[{'))


def check_value_count(body: bytes) -> None:
    """Raise TooLarge if a JSON body holds too many values, without decoding it."""
    if len(body) <= MAX_VALUES:
        return
    # Each comma or opening bracket outside a string starts a value.
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    delimiters = unescaped.translate(None, _ALL_BUT_DELIMITERS)
    max_quotes = 4 * MAX_VALUES  # Two for a string and two for its key.
    if (
        delimiters.count(b'"') > max_quotes
        or sum(map(len, delimiters.split(b'"')[::2])) > MAX_VALUES
    ):
        raise TooLarge(f"The body holds more than {MAX_VALUES:,} JSON values. Send less.")


def check_depth(payload: dict[str, Any]) -> None:
    """Raise TooLarge if decoded JSON is nested too deeply."""
    level: list[Any] = [payload]
    for _ in range(MAX_DEPTH):
        children = (c for v in level for c in (v.values() if type(v) is dict else v))
        level = [child for child in children if type(child) in (dict, list)]
        if not level:
            return
    raise TooLarge(TOO_DEEP)
