"""How tool calls ended, according to a transcript.

No hook reports the end of a call that is denied or interrupted. A call that Claude Code rejects
before it runs, such as an Edit whose text is not found, fires no hook at all.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from shepherd.domain.responses import CallStatus, Json
from shepherd.domain.text import well_formed
from shepherd.providers.claude import jsonl
from shepherd.providers.claude.hook_fields import MAX_NAME_CHARS
from shepherd.providers.hook_parts import Result, UnsuccessfulCall

_MAX_ERROR_CHARS = 2_000
_MAX_CALLS = 1_000  # The limit for one read, because an agent can forge its own transcript.
_LOOK_BACK_BYTES = 4 * 1024 * 1024
_REJECTED = "The user doesn't want to proceed with this tool use"


def results_between(file: BinaryIO, start: int, end: int) -> list[Result]:
    """Return the results that lie between two offsets."""
    found: list[Result] = []
    for entry in jsonl.entries(file, start, end, b'"tool_result"'):
        with suppress(*jsonl.MALFORMED):
            found += _results_in(entry)
    return found


def unsuccessful_calls(file: BinaryIO, start: int, end: int) -> list[UnsuccessfulCall]:
    """Return the calls with an unsuccessful result between two offsets."""
    ended: dict[str, tuple[Result, int]] = {}
    for entry in jsonl.entries(file, start, end, b'"is_error":true'):
        with suppress(*jsonl.MALFORMED):
            at = jsonl.time_ms(entry)
            ended |= {r.call_id: (r, at) for r in _results_in(entry) if r.status != "ok"}
        if len(ended) >= _MAX_CALLS:
            break
    calls = {key: UnsuccessfulCall(*each, "", {}, "") for key, each in ended.items()}
    if not calls:
        return []
    for entry in jsonl.entries(file, max(start - _LOOK_BACK_BYTES, 0), end, b'"tool_use"'):
        with suppress(*jsonl.MALFORMED):
            for block in entry["message"]["content"]:
                if block["type"] == "tool_use" and (key := block["id"]) in ended:
                    name, given = str(block["name"])[:MAX_NAME_CHARS], dict(block["input"])
                    calls[key] = UnsuccessfulCall(*ended[key], name, given, entry.get("cwd", ""))
    return list(calls.values())


def _results_in(entry: Json) -> Iterator[Result]:
    """Yield the results in one entry. Raises one of `jsonl.MALFORMED` if the entry is malformed."""
    for block in jsonl.blocks(entry["message"]["content"]) if entry["type"] == "user" else []:
        if block["type"] == "tool_result":
            status, error = _failure(entry, block) if block.get("is_error") else ("ok", "")
            yield Result(well_formed(block["tool_use_id"][:MAX_NAME_CHARS]), status, error)


def _failure(entry: Json, block: Json) -> tuple[CallStatus, str]:
    text = "\n".join(part.get("text", "") for part in jsonl.blocks(block.get("content", "")))
    if text.startswith(_REJECTED):  # The rest is addressed to the model.
        was_running = "stopped while running" in text
        return ("interrupted", "") if was_running else ("denied", "It was refused in the terminal.")
    if text.startswith("[Request interrupted"):
        return "interrupted", ""
    text = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    status: CallStatus = "denied" if entry.get("toolDenialKind") else "error"
    return status, well_formed(text[:_MAX_ERROR_CHARS])
