"""Cuts a hook's payload down: a little of it is listed, and a tool's output is never all kept."""

import re
from typing import Any

LISTED_WHOLE_BYTES = 8 * 1024
LISTED_STRING_CHARS = 2_000
KEPT_OUTPUT_CHARS = 128 * 1024
_KEPT_OTHER_CHARS = 2 * 1024 * 1024  # Twice the longest prompt.
_LISTED_ITEMS = 50
_SHORT_CHARS = 200
OUTPUT_KEYS = ("tool_response", "error")
_GAP = re.compile(r"\n\[about (\d[\d,]{0,14}) characters trimmed]\n")


def for_listing(payload: dict[str, Any]) -> dict[str, Any]:
    cut: dict[str, Any] = _cut(payload, [4 * LISTED_WHOLE_BYTES])
    return cut


def for_keeping(payload: dict[str, Any]) -> dict[str, Any]:
    """A long text keeps its start and its end, and says in between how much is missing."""
    output, other = [KEPT_OUTPUT_CHARS], [_KEPT_OTHER_CHARS]
    kept: dict[str, Any] = _trim({k: v for k, v in payload.items() if k not in OUTPUT_KEYS}, other)
    return kept | {key: _trim(payload[key], output) for key in OUTPUT_KEYS if key in payload}


def gap(chars: int) -> str:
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
        room = max(budget[0] // 2, _SHORT_CHARS)  # Half, so that later fields have their turn.
        budget[0] -= min(len(value), room)
        if len(value) <= room:
            return value
        half = room // 2
        missing = len(value) - 2 * half
        if len(value) < 4 * KEPT_OUTPUT_CHARS and (earlier := _GAP.search(value, half)):
            missing += int(earlier[1].replace(",", ""))  # The sidecar has cut it once already.
        return value[:half] + gap(missing) + value[-half:]
    if isinstance(value, list):
        items = [_trim(item, budget) for item in value if budget[0] > 0]
        missing = len(value) - len(items)
        return [*items, f"[{missing:,} items trimmed]"] if missing else items
    if isinstance(value, dict):
        fields = {_trim(k, budget): _trim(v, budget) for k, v in value.items() if budget[0] > 0}
        missing = len(value) - len(fields)
        return fields | {"…": f"[{missing:,} fields trimmed]"} if missing else fields
    return value
