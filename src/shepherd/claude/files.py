"""Reads what Claude Code keeps in its config folder. Shepherd never writes there."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from shepherd.domain.observations import OwnReport, View
from shepherd.domain.shapes import Json, RequestKind

_VIEWS: dict[str, View] = {
    "busy": "working",
    "shell": "background",
    "idle": "idle",
    "waiting": "dialog",
}
_WAITING_FOR: dict[str, RequestKind] = {"permission prompt": "permission"}
_CONVERSATION_ID = re.compile(r"[0-9a-fA-F-]{36}")
_MAX_LINE_BYTES = 32 * 1024 * 1024
_MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)


def config_dir(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home()) / ".claude")


def own_report(config: Path, pid: int, started_at: int) -> OwnReport | None:
    """Read the status file of one process. One from before ``started_at`` is a killed one's."""
    data = _read_object(config / "sessions" / f"{pid}.json")
    view, since = _VIEWS.get(str(data.get("status"))), data.get("statusUpdatedAt")
    since = since if type(since) is int else data.get("updatedAt")
    if view is None or type(since) is not int or since < started_at:
        return None
    if data.get("kind", "interactive") != "interactive":
        return None
    conversation = str(data.get("sessionId"))
    return OwnReport(
        view=view,
        since=since,
        waiting_for=_WAITING_FOR.get(str(data.get("waitingFor")), "dialog"),
        claude_session_id=conversation if _CONVERSATION_ID.fullmatch(conversation) else None,
    )


def open_transcript(config: Path, claude_session_id: str | None) -> BinaryIO:
    """Open a conversation, found by its id alone: a path named by a hook could point anywhere.

    One that does not exist reads as empty.
    """
    if _CONVERSATION_ID.fullmatch(claude_session_id or ""):
        for path in config.glob(f"projects/*/{claude_session_id}.jsonl"):
            with suppress(OSError):
                return path.open("rb")
    return BytesIO()


def prompts_after(transcript: BinaryIO, offset: int) -> Iterator[str]:
    """Yield what the user sent, queued or not, from a byte offset on."""
    transcript.seek(offset)
    while line := transcript.readline(_MAX_LINE_BYTES):
        try:
            entry = json.loads(line)
            if entry["type"] == "queue-operation":
                content = entry["content"]
            elif entry["type"] == "user":
                content = entry["message"]["content"]
            else:
                continue
            blocks = [{"text": content}] if isinstance(content, str) else content
            yield from (str(block["text"]) for block in blocks if "text" in block)
        except (ValueError, LookupError, TypeError, RecursionError):
            continue


def hooks_disabled_by(config: Path, folder: Path) -> Path | None:
    """Return the settings file that turns hooks off for an agent in ``folder``, if one does."""
    project = folder / ".claude"
    files = (project / "settings.local.json", project / "settings.json", config / "settings.json")
    for path in (*_MANAGED_SETTINGS, *files):  # The first that says anything wins.
        settings = _read_object(path)
        if path in _MANAGED_SETTINGS and settings.get("allowManagedHooksOnly"):
            return path
        if "disableAllHooks" in settings:
            return path if settings["disableAllHooks"] else None
    return None


def _read_object(path: Path) -> Json:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
