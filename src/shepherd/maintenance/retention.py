"""Deletes history that is past the retention period, in small batches. It never deletes work."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shepherd.auth.devices import Devices
from shepherd.backlog.tasks import Backlog
from shepherd.checkpoints.recorder import Checkpoints
from shepherd.domain.errors import NotFound, ToolFailed
from shepherd.domain.landings import Landing
from shepherd.domain.session import SessionRecord
from shepherd.git import pins
from shepherd.home import Home
from shepherd.merge_queue.landings import Landings
from shepherd.search.indexer import Indexer
from shepherd.sessions.registry import SessionRegistry
from shepherd.settings import Settings
from shepherd.sidecar.run_folder import RunFolder
from shepherd.store import landings, pruning, tasks, test_runs, usage
from shepherd.store.database import Database
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)

DAY_MS = 86_400_000
_PAUSE_S = 0.002
_STEPS_PER_CHECKPOINT = 10


@dataclass(eq=False)
class Retention:
    _db: Database
    _registry: SessionRegistry
    _backlog: Backlog
    _landings: Landings
    _checkpoints: Checkpoints
    _indexer: Indexer
    _devices: Devices
    _home: Home
    _settings: Settings

    def __post_init__(self) -> None:
        self._steps = 0

    @property
    def cutoff(self) -> int:
        return int(max(now_ms() - self._settings.retention_days * DAY_MS, 0))

    async def count_old_events(self) -> int:
        count = 0
        for session in list(self._registry.sessions.values()):
            count += len(self._old_events(session))
            await asyncio.sleep(0)
        return count

    async def trim(self) -> None:
        db, cutoff = self._db, self.cutoff
        for session in list(self._registry.sessions.values()):
            if old := self._old_events(session):
                await self._drop_events(session, old[-1])
            if not self._registry.queued_messages.get(session.id):
                self._drop_images(session, cutoff)
            with suppress(ToolFailed):  # The repo may be on a disk that is not mounted.
                await self._checkpoints.trim(session, cutoff)
            await asyncio.sleep(0)
        row: int | None = 0
        while (row := pruning.delete_message_batch(db, row or 0, cutoff)) is not None:
            await self._pause()
        while (row := pruning.delete_request_batch(db, row or 0)) is not None:
            await self._pause()
        key: str | None = ""
        in_use = {session.id for session in self._registry.listed()}
        while key := pruning.delete_usage_batch(db, key or "", usage.day_of(cutoff), in_use):
            await self._pause()
        latest = {landing.session_id: landing.id for landing in self._landings.all.values()}
        older = (one for one in self._landings.all.values() if one.id != latest[one.session_id])
        await self._drop_landings([landing for landing in older if landing.updated_at < cutoff])
        await self._drop_tasks(cutoff)
        test_runs.delete_before(db, cutoff)
        for device in self._devices.listed(None):
            if device["lastSeenAt"] < cutoff and not device["push"]:
                with suppress(NotFound):
                    await self._devices.revoke(device["id"])
        await self._shrink_file()
        await self._indexer.forget_removed(cutoff)

    async def drop_all_of(self, session: SessionRecord) -> None:
        await self._drop_events(session, session.event_count)
        known = self._landings.all.values()
        await self._drop_landings([one for one in known if one.session_id == session.id])

    async def _shrink_file(self) -> None:
        """Give the database's unused pages back to the disk."""
        before = None
        while (pages := pruning.unused_pages(self._db)) and pages != before:
            before = pages
            pruning.vacuum_batch(self._db, pages)
            await self._pause()

    async def _drop_events(self, session: SessionRecord, up_to: int) -> None:
        while pruning.delete_event_batch(self._db, session.id, up_to):
            await self._pause()

    def _old_events(self, session: SessionRecord) -> range:
        first, last = pruning.first_event(self._db, session.id), session.event_count
        if first is None:
            return range(0)
        too_old = pruning.last_event_before(self._db, session.id, first, last, self.cutoff)
        return range(first, max(too_old, last - self._settings.max_events_per_session) + 1)

    def _drop_images(self, session: SessionRecord, cutoff: int) -> None:
        for image in RunFolder(self._home.runs / session.id).images.glob("*"):
            with suppress(OSError):
                if image.stat().st_mtime * 1000 < cutoff:
                    image.unlink()

    async def _drop_landings(self, old: list[Landing]) -> None:
        for landing in old:
            await self._unpin(landing.repo_path, landing.id)
            landings.delete(self._db, landing.id)
            await self._pause()
        if old:
            self._landings.reload()

    async def _drop_tasks(self, cutoff: int) -> None:
        """Delete old tasks, unless their session remains or a remaining task depends on them."""
        for task in sorted(self._backlog.tasks.values(), key=lambda task: -task.position):
            over = task.state in ("done", "failed", "cancelled") and task.updated_at < cutoff
            if not over or task.session_id in self._registry.sessions:
                continue
            if not any(task.id in other.after for other in self._backlog.tasks.values()):
                self._backlog.tasks.pop(task.id, None)
                tasks.delete(self._db, task.id)
                await self._pause()
                if task.work or task.existing_work:
                    await self._unpin(task.repo_path, task.id)
            await asyncio.sleep(0)

    async def _unpin(self, repo_path: str, owner_id: str) -> None:
        try:
            await pins.remove(Path(repo_path), owner_id)
        except ToolFailed as error:  # From now on, the pin is listed as an orphan.
            log.warning("Could not remove the pin of %s: %s", owner_id, error)

    async def _pause(self) -> None:
        await self._db.committed()
        self._steps += 1
        if self._steps % _STEPS_PER_CHECKPOINT == 0:
            await self._db.checkpoint()
        await asyncio.sleep(_PAUSE_S)
