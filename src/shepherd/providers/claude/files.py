"""Reads what Claude Code keeps in its config folder."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from shepherd.domain.observations import StatusReport, View
from shepherd.domain.responses import DialogKind, Json
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import jsonl
from shepherd.providers.claude.config_folder import config_dir as config_dir
from shepherd.system.folders import Folder as Folder
from shepherd.system.typed_text import decode_leniently

_VIEWS: dict[str, View] = {
    "busy": "working",
    "shell": "background",
    "idle": "idle",
    "waiting": "dialog",
}
_WAITING_FOR: dict[str, DialogKind] = {"permission prompt": "permission"}
_CONVERSATION_ID = re.compile(r"[0-9a-fA-F-]{36}")
_MAX_OBJECT_BYTES = 1024 * 1024
_MAX_STATUS_FILES = 1_000
_MAX_SANDBOX_JOBS = 10
_COARSEST_CLOCK_NS = 1_100_000_000
MANAGED_FILE = "managed-settings.json"
MANAGED_FOLDERS = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def _find_report(config: Folder, pid: int, started_at: int) -> tuple[StatusReport | None, int]:
    """Return a process's report, and the process whose file it came from.

    A file older than ``started_at`` is stale and is ignored.

    The Left key moves the conversation to a background job, which is another process with a status
    file of its own. The first process then only shows that job's screen, and its status is stale.
    """
    data = read_object(config, f"sessions/{pid}.json")
    if data.get("kind", "interactive") != "interactive":
        return None, pid
    if not (job_id := data.get("parkedJobId")):
        return _parse_report(data, started_at), pid
    # A sandboxed agent could fill its own folder with large files, and needs only a few.
    pids = reporting_pids(config, _MAX_SANDBOX_JOBS if config.sandboxed else _MAX_STATUS_FILES)
    reports = [
        (report, other)
        for other in pids
        if (job := read_object(config, f"sessions/{other}.json")).get("jobId") == job_id
        and (report := _parse_report(job, started_at))
    ]
    # A job that was killed and restarted leaves an older file behind, so take the latest report.
    if not reports:
        return None, pid
    report, job_pid = max(reports, key=lambda found: found[0].since)
    # The job copies the conversation on its first turn. Until then, only the old id can resume it.
    with open_transcript(config, report.claude_session_id) as transcript:
        has_turns = any(prompts_after(BytesIO(transcript.read(_MAX_OBJECT_BYTES)), 0))
    conversation = report.claude_session_id if has_turns else None
    return replace(report, claude_session_id=conversation, job_id=str(job_id)), job_pid


def _parse_report(data: Json, started_at: int) -> StatusReport | None:
    view, since = _VIEWS.get(str(data.get("status"))), data.get("statusUpdatedAt")
    since = since if type(since) is int else data.get("updatedAt")
    if view is None or type(since) is not int or since < started_at:
        return None
    conversation = str(data.get("sessionId"))
    return StatusReport(
        view=view,
        since=since,
        waiting_for=_WAITING_FOR.get(str(data.get("waitingFor")), "dialog"),
        claude_session_id=conversation if is_conversation_id(conversation) else None,
    )


class StatusFile:
    """One process's status report, cached until the file changes."""

    def __init__(self, config: Folder, pid: int, started_at: int) -> None:
        self._config, self._pid, self._started_at = config, pid, started_at
        self._job_pid = pid  # This changes when the conversation moves to a background job.
        self._cached_ctimes: list[int] | None = None
        self._report: StatusReport | None = None

    def read(self) -> StatusReport | None:
        folder, pids = f"{self._config.path}/sessions", {self._pid, self._job_pid}
        try:
            changed_ns = [os.lstat(f"{folder}/{pid}.json").st_ctime_ns for pid in pids]
        except OSError:
            self._job_pid = self._pid
            return None
        if changed_ns != self._cached_ctimes:
            # File timestamps are coarse, so a second write may follow with the same timestamp.
            is_settled = time.time_ns() - max(changed_ns) > _COARSEST_CLOCK_NS
            self._report, self._job_pid = _find_report(self._config, self._pid, self._started_at)
            is_current = is_settled and self._report and self._job_pid in pids
            self._cached_ctimes = changed_ns if is_current else None
        return self._report


def reporting_pids(config: Folder, at_most: int = 50) -> list[int]:
    """List the PIDs that have a status file, lowest first, as seen in their own PID namespace."""
    files = islice(config.path.glob("sessions/*.json"), at_most)
    return sorted(int(path.stem) for path in files if path.stem.isdecimal())


def open_transcript(config: Folder, conversation_id: str | None) -> BinaryIO:
    """Open a conversation's transcript by its id, because a path from a hook cannot be trusted.

    A transcript that does not exist reads as empty.
    """
    if is_conversation_id(conversation_id or ""):
        for path in config.path.glob(f"projects/*/{conversation_id}.jsonl"):
            with suppress(OSError):
                return config.open(str(path.relative_to(config.path)))
    return BytesIO()


def config_of(session: SessionRecord) -> Folder:
    """Return the folder of an agent's transcripts. If it is unknown, assume the server's."""
    return Folder(Path(session.claude_config_dir or config_dir(os.environ)), session.sandboxed)


def transcript_of(session: SessionRecord) -> BinaryIO:
    return open_transcript(config_of(session), session.state.claude_session_id)


def prompts_after(transcript: BinaryIO, offset: int) -> Iterator[str]:
    """Yield the user's prompts, including queued ones, starting at a byte offset."""
    for entry in jsonl.entries(transcript, offset):
        with suppress(*jsonl.MALFORMED):
            if entry["type"] == "queue-operation":
                content = entry["content"]
            elif entry["type"] == "user":
                content = entry["message"]["content"]
            else:
                continue
            yield from (str(block["text"]) for block in jsonl.blocks(content) if "text" in block)


def is_conversation_id(text: str) -> bool:
    return bool(_CONVERSATION_ID.fullmatch(text))


def settings_files(config: Path | None, project: Folder) -> list[tuple[Folder, str]]:
    """List an agent's settings files in order of precedence, highest first."""
    managed = [(Folder(path), MANAGED_FILE) for path in MANAGED_FOLDERS]
    own = [(project, ".claude/settings.local.json"), (project, ".claude/settings.json")]
    return [*managed, *own, *([(Folder(config), "settings.json")] if config else [])]


def hooks_disabled_by(config: Path, project: Folder) -> Path | None:
    """Return the settings file that turns hooks off for an agent in a folder, if one does."""
    for folder, name in settings_files(config, project):
        settings = read_object(folder, name)
        if name == MANAGED_FILE and settings.get("allowManagedHooksOnly"):
            return folder.path / name
        if "disableAllHooks" in settings:
            return folder.path / folder.subfolder / name if settings["disableAllHooks"] else None
    return None


def read_object(
    folder: Folder, name: str, decode: Callable[[bytes], str] = decode_leniently
) -> Json:
    """Read a JSON file as Claude Code does. One that is missing or broken counts as empty."""
    try:
        with folder.open(name) as file:
            data = json.loads(decode(file.read(_MAX_OBJECT_BYTES)))
    except (OSError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
