"""Lists the conversations that Claude Code has stored for a folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shepherd.domain import responses
from shepherd.domain.text import one_line, well_formed
from shepherd.providers.claude import conversation, files, jsonl, transcript_files
from shepherd.providers.hook_parts import Summary

_HEAD_BYTES = 4 * 2**20  # The first prompt may come with images.
_TAIL_BYTES = 256 * 2**10
# For each kind of line that names a conversation, its key. The user's own title comes first.
TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}


def transcripts(config: Path, folders: Sequence[Path]) -> list[Path]:
    """List the transcripts that may be of these folders or those below, the latest first."""
    modified = {}
    for folder in folders:
        for path in config.glob(f"projects/{transcript_files.project_prefix(folder)}*/*.jsonl"):
            if files.is_conversation_id(path.stem):
                with suppress(OSError):
                    modified[path] = path.stat().st_mtime_ns
    return sorted(modified, key=modified.__getitem__, reverse=True)


def summarise(path: Path) -> Summary | None:
    """Read both ends of a transcript. Return None if it is unreadable or has no prompt."""
    found: dict[str, str] = {}
    last_at = 0
    try:
        with files.Folder(path.parent).open(path.name) as file:
            about = os.fstat(file.fileno())
            for entry in jsonl.entries(file, 0, _HEAD_BYTES):
                with suppress(*jsonl.MALFORMED):
                    found = _facts(entry) | found
                    if prompt := conversation.prompt_in(entry):
                        found["prompt"] = prompt
                        break
            folder = found.get("cwd")
            for entry in jsonl.entries(file, max(about.st_size - _TAIL_BYTES, 0)):
                with suppress(*jsonl.MALFORMED):
                    found |= _facts(entry)
                    last_at = max(last_at, jsonl.time_ms(entry))
    except OSError:
        return None
    if not (folder and "prompt" in found) or well_formed(folder) != folder or "\0" in folder:
        return None
    title = next(found[kind] for kind in (*TITLE_KEYS, "prompt") if kind in found)
    branch = one_line(well_formed(found.get("gitBranch", "HEAD")))
    return Summary(
        id=path.stem,
        path=path,
        size=about.st_size,
        # A file's time may lag the clock by a tick, and a copy may have an arbitrary one.
        updated_at=last_at or about.st_mtime_ns // 1_000_000,
        title=one_line(well_formed(title)),
        folder=folder,
        branch=None if branch == "HEAD" else branch,
    )


def _facts(entry: responses.Json) -> dict[str, str]:
    facts = {key: entry.get(key) for key in ("cwd", "gitBranch")}
    if key := TITLE_KEYS.get(entry["type"]):
        facts[entry["type"]] = entry[key]
    return {name: value for name, value in facts.items() if value and isinstance(value, str)}
