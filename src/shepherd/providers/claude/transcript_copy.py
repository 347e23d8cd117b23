"""Rewrites a transcript so that its conversation can go on in another folder, under a new id."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from shepherd.domain.responses import Json
from shepherd.providers.claude import jsonl

# Besides the messages, only these lines are kept. Others hold the cost so far, queued prompts, and
# the backups from which a rewind would overwrite the original files.
_KEPT_TYPES = ("summary", "custom-title", "ai-title", "last-prompt", "content-replacement")
# A resume would restore the permission mode, and `slug` names the original's plan file.
_DROPPED_KEYS = ("permissionMode", "slug")


def rewritten(
    lines: Iterable[bytes], new_id: str, old_folders: Sequence[str], new_folder: str
) -> Iterator[bytes]:
    """Yield the copy's lines. A line that is broken, or only partly written, is left out."""
    move = path_rewriter(old_folders, new_folder)
    for line in lines:
        with suppress(*jsonl.MALFORMED):
            entry = json.loads(line)
            if "parentUuid" in entry or entry["type"] in _KEPT_TYPES:
                copy = _with_paths(_without_stale_thinking(entry, move), move)
                copy = {key: value for key, value in copy.items() if key not in _DROPPED_KEYS}
                copy |= {"sessionId": new_id} if "sessionId" in copy else {}
                yield json.dumps(copy, separators=(",", ":")).encode() + b"\n"


def path_rewriter(old_folders: Sequence[str], new_folder: str) -> Callable[[str], str]:
    """Return a function that replaces those folders in a text, but no longer names like them."""
    longest_first = "|".join(map(re.escape, sorted(old_folders, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.-])(?:{longest_first})(?![\w-]|\.\w)")
    return lambda text: pattern.sub(lambda _: new_folder, text)


def _without_stale_thinking(entry: Json, move: Callable[[str], str]) -> Json:
    """The API signs a thinking block, so one that names an old path is dropped, not rewritten."""
    if entry["type"] != "assistant":
        return entry
    blocks = jsonl.blocks(entry["message"]["content"])
    kept = [b for b in blocks if b["type"] != "thinking" or move(b["thinking"]) == b["thinking"]]
    return entry | {"message": entry["message"] | {"content": kept}}


def _with_paths(value: Any, move: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return move(value)
    if isinstance(value, list):
        return [_with_paths(item, move) for item in value]
    if isinstance(value, dict) and value.get("type") not in ("base64", "thinking"):
        return {move(key): _with_paths(item, move) for key, item in value.items()}
    return value
