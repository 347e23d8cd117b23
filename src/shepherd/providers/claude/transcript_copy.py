"""Rewrites a transcript so that its conversation can go on in another folder, under a new id."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from shepherd.domain.responses import Json
from shepherd.providers.claude import jsonl
from shepherd.providers.copying import path_rewriter, with_paths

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
                copy = with_paths(_without_stale_thinking(entry, move), move)
                copy = {key: value for key, value in copy.items() if key not in _DROPPED_KEYS}
                copy |= {"sessionId": new_id} if "sessionId" in copy else {}
                yield json.dumps(copy, separators=(",", ":")).encode() + b"\n"


def _without_stale_thinking(entry: Json, move: Callable[[str], str]) -> Json:
    """The API signs a thinking block, so one that names an old path is dropped, not rewritten."""
    if entry["type"] != "assistant":
        return entry
    blocks = jsonl.blocks(entry["message"]["content"])
    kept = [b for b in blocks if b["type"] != "thinking" or move(b["thinking"]) == b["thinking"]]
    return entry | {"message": entry["message"] | {"content": kept}}
