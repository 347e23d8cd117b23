"""Restores a backup, and reconciles its records with the current agents, folders and branches."""

import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from shepherd.domain import observations
from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.reducer import advance
from shepherd.domain.session import SessionRecord
from shepherd.home import Home
from shepherd.maintenance import backups, record_copies
from shepherd.maintenance.orphans import REPLACED_DATABASES
from shepherd.maintenance.record_copies import Copy, external_state
from shepherd.search import index
from shepherd.sidecar.run_folder import RunFolder
from shepherd.sidecar.wire import read_records
from shepherd.store import (
    devices,
    facts,
    frames,
    landings,
    messages,
    requests,
    rules,
    schedules,
    sessions,
    tasks,
    tokens,
)
from shepherd.store.database import Database
from shepherd.store.event_log import encode_frame
from shepherd.system.clock import now_ms
from shepherd.warm_workspaces import pool

_NO_WORKSPACE = "Its workspace was gone when a backup was recovered."
_MAYBE_ENDED = "It was under way when the backup was made. Land it again if need be."
_MAYBE_TYPED = "It was waiting when the backup was made, and may have been typed since."


async def recover(home: Home, manifest: backups.Manifest, folder: Path) -> list[str]:
    """Install an unpacked backup and return notes for the user. Requires the server lock."""
    notes = await backups.restore_pins(manifest, folder)
    home.keep_spaces_out_of_workspaces()
    db = Database(folder / backups.DATABASE)
    try:
        records = _catch_up(db, home, manifest, notes)
        _prevent_repeats(db, records, notes)
        _forget_warm_workspaces(db, notes)
        await db.committed()
    finally:
        db.close()
    if (folder / backups.CONFIG).exists() and not home.config_file.exists():
        (folder / backups.CONFIG).replace(home.config_file)
    index.remove(home.search_index)  # The next server builds it from the backup's history.
    if old := _set_aside(home):
        notes.append(f"The database that it replaces is in {old}.")
    (folder / backups.DATABASE).replace(home.database)
    return notes


def _catch_up(
    db: Database, home: Home, manifest: backups.Manifest, notes: list[str]
) -> list[SessionRecord]:
    known = {session.id: session for session in sessions.load_all(db)}
    copies = sorted(record_copies.read_all(home), key=lambda copy: copy.session.created_at)
    newer = [copy for copy in copies if _is_newer(copy.session, known.get(copy.session.id))]
    for copy in newer:
        _adopt(db, copy, known.get(copy.session.id))
        known[copy.session.id] = copy.session
    if newer:
        notes.append(f"Kept as they are now: {', '.join(c.session.name for c in newer)}.")
    without_workspace = []
    for session in known.values():
        workspace = session.workspace
        if workspace:
            workspace.path = _moved(Path(workspace.path), manifest, home)
        is_local = not session.is_remote and not (session.archived_at or session.preparing)
        if workspace and is_local and not Path(workspace.path).exists():
            _archive(db, session)
            without_workspace.append(session.name)
        _skip_dropped_records(home, session)
        session.rewind = None  # It has ended since, and must not undo the work that followed.
        # Never reuse a request id, or a late answer could approve a different request.
        session.state.request_count = max(session.state.request_count, int(time.time()))
        sessions.update(db, session)
    if without_workspace:
        notes.append(
            f"Archived, since their workspaces are gone: {', '.join(without_workspace)}. "
            "`shepherd restore` brings each back from its snapshot."
        )
    return list(known.values())


def _moved(workspace: Path, manifest: backups.Manifest, home: Home) -> str:
    """Return where a workspace is, if the backup was made of another state folder."""
    for old, new in ((manifest.home, home.path), (manifest.work, home.work.path)):
        if old and workspace.is_relative_to(old):
            return str(new / workspace.relative_to(old))
    return str(workspace)


def _is_newer(copied: SessionRecord, known: SessionRecord | None) -> bool:
    return known is None or (
        external_state(copied) != external_state(known) and copied.updated_at >= known.updated_at
    )


def _adopt(db: Database, copy: Copy, known: SessionRecord | None) -> None:
    session = copy.session
    if known is None:
        sessions.insert(db, session)
    else:
        session.event_count = max(session.event_count, known.event_count)
        for request in known.state.all_requests:
            if request.id not in copy.asked:
                requests.close(db, request.id)
    for request_id, details in copy.asked.items():
        if requests.session_of(db, request_id) is None:
            requests.insert(db, request_id, session.id, details)


def _archive(db: Database, session: SessionRecord) -> None:
    for request in session.state.all_requests:
        requests.close(db, request.id)
    session.archived_at = session.updated_at = now_ms()
    session.token_hash, session.on_host, session.note = None, False, _NO_WORKSPACE
    session.state, _ = advance(session.state, observations.Archived(at=session.archived_at))


def _skip_dropped_records(home: Home, session: SessionRecord) -> None:
    """Skip the records that the sidecar has dropped, or the server would wait for them forever."""
    spool = RunFolder(home.runs / session.id).spool(session.run)
    if session.on_host and spool.exists():
        with spool.open("rb") as file:
            if first := next(read_records(file, MAX_BODY_BYTES), None):
                session.spooled = max(session.spooled, first.seq - 1)


def _prevent_repeats(db: Database, records: list[SessionRecord], notes: list[str]) -> None:
    """Stop what was pending at the backup: it may since have happened or been cancelled."""
    waiting = messages.queued(db)
    for message in waiting:
        messages.save(db, replace(message, state="failed", note=_MAYBE_TYPED))
    if waiting:
        notes.append("Messages that were waiting count as failed, so that none is typed twice.")
    for landing in landings.load_all(db):
        if landing.is_active or landing.told_in:
            landings.save(db, replace(landing, state="failed", note=_MAYBE_ENDED, told_in=None))
    started = {session.task_id: session.id for session in records if not session.preparing}
    backlog = tasks.load_all(db)
    for task in backlog:
        if task.unstarted and task.id in started:
            task.state, task.session_id, task.note = "running", started[task.id], None
            tasks.update(db, task)
    # Issues imported since the backup would be imported again, and schedules would run again.
    if backlog or any(started) or schedules.load_all(db):
        facts.put(db, "backlog paused", True)
        notes.append("The backlog is paused. Look it over, then run `shepherd backlog resume`.")
    if signed_in := devices.load_all(db):
        for device in signed_in:
            devices.delete(db, device.id)
        notes.append("Browsers must sign in again, since any may have been revoked since.")
    if scoped := tokens.load_all(db):
        for token in scoped:
            tokens.delete(db, token.id)
        notes.append("Scoped tokens must be made again, since any may have been revoked since.")
    if rules.load_all(db):
        notes.append("Permission rules are as they were then. Look them over: `shepherd rules`.")
    # Jump far past any sequence number that a client can have, so that every client reloads.
    seq = max(now_ms() * 100, frames.last_seq(db) + 2)
    frames.delete_up_to(db, seq)
    frames.append(db, seq, [encode_frame(seq, "resync", None)])


def _forget_warm_workspaces(db: Database, notes: list[str]) -> None:
    """A session may have taken one since, or it may belong to another state folder."""
    if facts.get(db, pool.FACT, {}):
        facts.put(db, pool.FACT, {})
        notes.append("Warm workspaces are prepared anew. `shepherd gc` lists any that are left.")


def _set_aside(home: Home) -> Path | None:
    """Move the current database into a new folder, and return that folder.

    The main file moves last, because a leftover WAL file would corrupt the next database.
    """
    files = [Path(f"{home.database}{suffix}") for suffix in ("-shm", "-wal", "")]
    if not any(path.exists() for path in files):
        return None
    parent = home.path / REPLACED_DATABASES
    parent.mkdir(mode=0o700, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=parent))
    for path in filter(Path.exists, files):
        path.replace(folder / path.name)
    return folder
