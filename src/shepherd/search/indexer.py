"""Keeps the search index up with the sessions, in batches and in a thread of its own.

It listens to no hook. Each pass compares the sessions with how far each has been indexed, so new
events, an earlier release's history and a pass that a crash cut short are all the same case.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from shepherd.domain.errors import StorageFailed, ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.home import Home
from shepherd.merge_queue.landings import Landings
from shepherd.search import changed_files, entries, index
from shepherd.search.changed_files import PastWork
from shepherd.search.index import Batch, Index, Progress
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import pruning
from shepherd.store.database import Database
from shepherd.store.reader import Reader, Reads
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic
from shepherd.system.waiting import wait_for_event

log = logging.getLogger(__name__)

_EVERY_S = 30
_PAGE_EVENTS = 200  # Of one session.
_BATCH_EVENTS, _BATCH_SNAPSHOTS = 1_000, 10
# A search waits for a short delay to be made up, but hardly for a long history to be read.
_LONG_DELAY_EVENTS = 20_000
_SHORT_DELAY_WAIT_S, _LONG_DELAY_WAIT_S = 5, 0.25
_NOTHING = Progress()

_Result = TypeVar("_Result")


@dataclass(eq=False)
class Indexer:
    _db: Database
    _background: Background
    _registry: SessionRegistry
    _landings: Landings
    _home: Home

    def __post_init__(self) -> None:
        self._reader = Reader(self._home.database)
        self._index: Index | None = None
        self._progress: dict[str, Progress] | None = None  # None until it has been read.
        # For each session, the repo and the snapshot that git could not read.
        self._unreadable: dict[str, tuple[str, str]] = {}
        self._round_ended = asyncio.Event()
        self._loop = self._background.add_loop(Periodic("search index", self._index_all, _EVERY_S))

    async def use(self, work: Callable[[Index], _Result]) -> _Result:
        """Run ``work`` in the index's thread."""
        return await self._run(lambda _, opened: work(opened))

    async def catch_up(self) -> int:
        """Wait briefly for all that has happened so far. Return how many sessions are left."""
        await self._load()
        behind = {session.id: self._target(session) for session in self._behind()}
        delay = sum(self._events_left(self._registry.sessions[key]) for key in behind)
        wait_s = _LONG_DELAY_WAIT_S if delay > _LONG_DELAY_EVENTS else _SHORT_DELAY_WAIT_S
        clock = asyncio.get_running_loop().time
        deadline = clock() + wait_s
        while behind and clock() < deadline:
            self._loop.wake.set()
            await wait_for_event(self._round_ended, deadline - clock())
            behind = {key: then for key, then in behind.items() if not self._has_reached(key, then)}
        return len(behind)

    async def forget_removed(self, cutoff: int) -> None:
        """Erase the text of removed sessions and events, and of messages before the cutoff."""
        await self._load()
        has_removed = False
        for session in list(self._registry.sessions.values()):
            first = pruning.first_event(self._db, session.id) or session.event_count + 1
            has_removed |= await self.use(
                partial(
                    Index.remove_history, session_id=session.id, before_seq=first, before_ms=cutoff
                )
            )
        if await self._remove_sessions() or has_removed:
            await self.use(Index.compact)

    def close(self) -> None:
        self._reader.close()
        if self._index:
            self._index.close()

    async def _run(self, work: Callable[[Reads, Index], _Result]) -> _Result:
        path = self._home.search_index

        def run(db: Reads) -> _Result:
            try:
                self._index = self._index or Index(path)
                return work(db, self._index)
            except sqlite3.DatabaseError as error:
                cause = getattr(error, "sqlite_errorname", "")
                if self._index and cause.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                    self._index.close()
                    index.remove(path)
                    self._index = self._progress = None
                raise StorageFailed(
                    f"Cannot use the search index {path}: {error}. Check the space there and try "
                    "again. A damaged index is rebuilt."
                ) from None

        return await self._reader.run(run)

    async def _load(self) -> None:
        if self._progress is None:
            stored = await self.use(Index.progress)
            self._progress = stored if self._progress is None else self._progress

    def _done(self, session_id: str) -> Progress:
        return (self._progress or {}).get(session_id, _NOTHING)

    def _events_left(self, session: SessionRecord) -> int:
        return session.event_count - self._done(session.id).events

    def _target(self, session: SessionRecord) -> Progress:
        messages_until = session.state.phase_at if _lacks_events(session) else 0
        snapshot = session.snapshot.commit if session.snapshot else None
        return Progress(session.event_count, messages_until, snapshot)

    def _has_reached(self, session_id: str, then: Progress) -> bool:
        """Say whether what a session had at an earlier moment is indexed, whatever came since."""
        if (session := self._registry.sessions.get(session_id)) is None:
            return True
        done = self._done(session_id)
        has_text = done.events >= then.events and done.messages_until >= then.messages_until
        has_files = then.snapshot is None or then.snapshot in done.commits
        if not has_text and self._lacks_text(session):
            return False
        return has_files or not self._lacks_files(session)

    def _lacks_files(self, session: SessionRecord) -> bool:
        workspace, snapshot = session.workspace, session.snapshot
        if not (workspace and snapshot) or snapshot.commit == self._done(session.id).snapshot:
            return False
        return self._unreadable.get(session.id) != (workspace.repo_path, snapshot.commit)

    def _lacks_text(self, session: SessionRecord) -> bool:
        has_turned = session.state.phase_at > self._done(session.id).messages_until
        return self._events_left(session) > 0 or (has_turned and _lacks_events(session))

    def _behind(self) -> list[SessionRecord]:
        listed = self._registry.listed(with_archived=True)
        return [each for each in listed if self._lacks_text(each) or self._lacks_files(each)]

    async def _index_all(self) -> None:
        """Index what has happened until now. Later events wait, so that batches stay large."""
        await self._load()
        if await self._remove_sessions():
            await self.use(Index.compact)
        behind: dict[str, Progress] = {}
        self._loop.wake.set()
        while behind or self._loop.wake.is_set():
            if self._loop.wake.is_set():
                self._loop.wake.clear()
                behind = {session.id: self._target(session) for session in self._behind()}
            await self._index_round(behind)
            behind = {key: then for key, then in behind.items() if not self._has_reached(key, then)}
            self._round_ended.set()
            self._round_ended = asyncio.Event()

    async def _index_round(self, behind: dict[str, Progress]) -> None:
        """Index a batch of the latest sessions, whose news a search is likeliest to want."""
        sessions = filter(None, map(self._registry.sessions.get, behind))
        latest = sorted(sessions, key=lambda session: -session.updated_at)
        chosen, room = [], _BATCH_EVENTS
        for session in filter(self._lacks_text, latest):
            chosen.append(session)
            if (room := room - min(self._events_left(session) + 1, _PAGE_EVENTS)) <= 0:
                break
        if chosen:
            await self._index_text(chosen)
        for session in [*islice(filter(self._lacks_files, latest), _BATCH_SNAPSHOTS)]:
            await self._index_files(session)

    async def _index_text(self, sessions: list[SessionRecord]) -> None:
        wanted = [(each, self._done(each.id), self._target(each)) for each in sessions]
        await self._db.committed()  # The thread reads only what has been committed.
        await self._add(await self._run(lambda db, _: [_read_text(db, *each) for each in wanted]))

    async def _index_files(self, session: SessionRecord) -> None:
        done, snapshot, workspace = self._done(session.id), session.snapshot, session.own_workspace
        if snapshot is None:
            return
        await self._db.committed()
        works = await self._reader.run(partial(changed_files.of_turns, session=session))
        works += [
            PastWork(landing.head, landing.created_at, onto=landing.onto)
            for landing in self._landings.all.values()
            if landing.session_id == session.id and landing.state == "landed"
        ]
        is_live = done.snapshot or session.state.status.kind == "running"
        at = now_ms() if is_live else session.state.phase_at
        works.append(PastWork(snapshot.commit, at, snapshot.head))
        new = {work.commit: work for work in reversed(works) if work.commit not in done.commits}
        try:
            found = await changed_files.entries(workspace, new.values()) if new else []
        except (ToolFailed, OSError) as error:  # It is tried again after a move or a restart.
            log.debug("The files of session %s are not indexed: %s", session.id, error)
            self._unreadable[session.id] = workspace.repo_path, snapshot.commit
            return
        commits = frozenset(work.commit for work in works)
        progress = replace(done, snapshot=snapshot.commit, commits=commits)
        await self._add([Batch(session.id, found, progress)])

    async def _add(self, batches: list[Batch]) -> None:
        progress = self._progress

        def add(opened: Index) -> None:
            if progress is None or progress is not self._progress:
                raise StorageFailed("The search index was damaged, and is being rebuilt.")
            opened.add(batches)

        await self.use(add)
        if progress is not None:
            progress |= {batch.session_id: batch.progress for batch in batches}

    async def _remove_sessions(self) -> bool:
        """Remove those that are gone, and those whose last events a power cut has undone."""
        progress, sessions = self._progress or {}, self._registry.sessions
        gone = [key for key in progress if key not in sessions or self._is_ahead(sessions[key])]
        for session_id in gone:
            await self.use(partial(Index.remove_session, session_id=session_id))
            progress.pop(session_id, None)
        return bool(gone)

    def _is_ahead(self, session: SessionRecord) -> bool:
        return self._events_left(session) < 0


def _lacks_events(session: SessionRecord) -> bool:
    return bool(session.definition or session.hooks_off_because or not session.event_count)


def _read_text(db: Reads, session: SessionRecord, done: Progress, target: Progress) -> Batch:
    found, last = entries.of_events(db, session, done.events, _PAGE_EVENTS)
    if done.events < 0:
        found = entries.of_record(session) + found
    if target.messages_until:
        found += entries.of_messages(db, session)
    events = target.events if last is None else last
    progress = replace(done, events=events, messages_until=target.messages_until)
    return Batch(session.id, found, progress)
