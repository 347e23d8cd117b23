"""Truncates large hook payloads for event lists, for the database and for the spool."""

import re
from typing import Any

LISTED_WHOLE_BYTES = 8 * 1024
LISTED_STRING_CHARS = 2_000
KEPT_OUTPUT_CHARS = 128 * 1024
_KEPT_OTHER_CHARS = 2 * 1024 * 1024  # Twice the longest prompt.
LONG_OUTPUT_CHARS = 2 * KEPT_OUTPUT_CHARS
_LISTED_ITEMS = 50
_SHORT_CHARS = 200
_OUTPUT_KEYS = ("tool_response", "error")
_GAP = re.compile(r"\n\[about (\d[\d,]{0,14}) characters trimmed]\n")


def for_listing(payload: dict[str, Any]) -> dict[str, Any]:
    """Return the short preview of a payload that lists and the event stream carry."""
    cut: dict[str, Any] = _cut(payload, [4 * LISTED_WHOLE_BYTES])
    return cut


def for_keeping(payload: dict[str, Any]) -> dict[str, Any]:
    """Return the payload to store. A long text keeps both ends and says how much is missing."""
    output, other = [KEPT_OUTPUT_CHARS], [_KEPT_OTHER_CHARS]
    kept: dict[str, Any] = _trim({k: v for k, v in payload.items() if k not in _OUTPUT_KEYS}, other)
    return kept | {key: _trim(payload[key], output) for key in _OUTPUT_KEYS if key in payload}


def for_spooling(payload: dict[str, Any]) -> dict[str, Any]:
    """Shorten very long texts in a tool's output, which the server would not store whole."""
    return payload | {key: _shorten(payload[key]) for key in _OUTPUT_KEYS if key in payload}


def _shorten(value: Any) -> Any:
    if isinstance(value, str) and len(value) > LONG_OUTPUT_CHARS:
        half = KEPT_OUTPUT_CHARS // 2
        return value[:half] + _gap(len(value) - 2 * half) + value[-half:]
    if isinstance(value, list):
        return [_shorten(item) for item in value]
    if isinstance(value, dict):
        return {key: _shorten(item) for key, item in value.items()}
    return value


def _gap(chars: int) -> str:
    return f"\n[about {chars:,} characters trimmed]\n"


def _cut(value: Any, budget: list[int]) -> Any:
    budget[0] -= 8
    if isinstance(value, str):
        kept = value[: max(min(LISTED_STRING_CHARS, budget[0]), _SHORT_CHARS)]
        budget[0] -= len(kept)
        return kept if len(kept) == len(value) else kept + "…"
    if isinstance(value, list):
        return [_cut(item, budget) for item in value[:_LISTED_ITEMS] if budget[0] > 0]
    if isinstance(value, dict):
        return {_cut(key, budget): _cut(v, budget) for key, v in value.items() if budget[0] > 0}
    return value


def _trim(value: Any, budget: list[int]) -> Any:
    budget[0] -= 32
    if isinstance(value, str):
        room = max(budget[0] // 2, _SHORT_CHARS)  # Leave half for the fields that follow.
        budget[0] -= min(len(value), room)
        if len(value) <= room:
            return value
        half = room // 2
        missing = len(value) - 2 * half
        if len(value) < 4 * KEPT_OUTPUT_CHARS and (earlier := _GAP.search(value, half)):
            missing += int(earlier[1].replace(",", ""))  # The sidecar has cut it once already.
        return value[:half] + _gap(missing) + value[-half:]
    if isinstance(value, list):
        items = [_trim(item, budget) for item in value if budget[0] > 0]
        missing = len(value) - len(items)
        return [*items, f"[{missing:,} items trimmed]"] if missing else items
    if isinstance(value, dict):
        fields = {_trim(k, budget): _trim(v, budget) for k, v in value.items() if budget[0] > 0}
        missing = len(value) - len(fields)
        return fields | {"…": f"[{missing:,} fields trimmed]"} if missing else fields
    return value
