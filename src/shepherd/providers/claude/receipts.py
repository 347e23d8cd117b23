"""Reads from a transcript whether Claude Code accepted text that was submitted in its input box."""

from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, Literal, NamedTuple

from shepherd.domain.responses import Json
from shepherd.domain.text import one_line, well_formed
from shepherd.providers.claude import input_box, jsonl

_BLOCKED = "UserPromptSubmit operation blocked by hook:"
_ORIGINAL_PROMPT = "Original prompt: "


class Receipt(NamedTuple):
    # `deferred` is a slash command that Claude Code will look up only when the turn has ended.
    outcome: Literal["accepted", "refused", "deferred"]
    reason: str = ""


def find(transcript: BinaryIO, offset: int, typed: str) -> Receipt | None:
    """Return the outcome for the typed text, searching from a byte offset, or None if none yet."""
    found = None
    for entry in jsonl.entries(transcript, offset):
        with suppress(*jsonl.MALFORMED):
            for receipt in _receipts(entry, typed):
                if receipt.outcome != "deferred":
                    return receipt
                found = receipt
    return found


def _receipts(entry: Json, typed: str) -> Iterator[Receipt]:
    kind, command = entry["type"], input_box.slash_command(typed)
    if kind == "queue-operation" and input_box.confirms(entry["content"], typed):
        yield Receipt("deferred" if command else "accepted")
    elif kind == "system" and entry.get("subtype") == "informational":
        if reason := _refusal(entry["content"], typed, command):
            yield Receipt("refused", well_formed(reason))
    elif kind in ("user", "system"):
        content = entry["message"]["content"] if kind == "user" else entry["content"]
        for block in jsonl.blocks(content):
            if (text := block.get("text")) is None:
                continue
            ran = command and f"<command-name>{command}</command-name>" in text
            if ran or input_box.confirms(text, typed):
                yield Receipt("accepted")


def _refusal(notice: str, typed: str, command: str | None) -> str | None:
    if command and notice.partition(". ")[0] == f"Unknown command: {command}":
        parts = [
            f"Claude Code has no command {command}, and the model never got the message.",
            one_line(notice.partition(". ")[2]),  # Such as "Did you mean /compact?"
            "To send it as text, put a word before the slash.",
        ]
        return " ".join(filter(None, parts))
    why, _, prompt = notice.removeprefix(_BLOCKED).partition(_ORIGINAL_PROMPT)
    # A hook can omit the prompt from the notice, as a hook that scans for secrets would.
    if notice.startswith(_BLOCKED) and (not prompt or input_box.confirms(prompt, typed)):
        return f"A UserPromptSubmit hook blocked it, so the model never got it: {one_line(why)}"
    return None
