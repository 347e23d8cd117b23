"""Reads the events that sidecars have left in their spool files, without delaying other work."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from shepherd.domain.errors import StorageFailed
from shepherd.domain.session import SessionRecord
from shepherd.hosts.registry import HostRegistry
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.sidecar.wire import Record
from shepherd.store.database import Database
from shepherd.system.background import Background

log = logging.getLogger(__name__)

_BATCH_RECORDS = 100
_BATCH_BYTES = 256 * 1024
_RETRY_AFTER_S = 1


@dataclass(eq=False)
class SpoolReader:
    _db: Database
    _background: Background
    _registry: SessionRegistry
    _ingest: Ingest
    _hosts: HostRegistry

    def __post_init__(self) -> None:
        self._readers = self._background.runner("long spools")

    def is_reading(self, session: SessionRecord) -> bool:
        return session.id in self._readers

    def catch_up(self, session: SessionRecord, max_batches: int) -> int:
        """Read a short spool now, and the rest of a long one in the background.

        Return the number of batches read. The caller holds the session's lifecycle lock.
        """
        count = 0
        for batch in _batches(self._hosts.of(session).spooled_records(session)):
            if count == max_batches or session.state.catching_up:
                self._ingest.set_catching_up(session, True)
                self._readers.start(session.id, partial(self._read_rest, session))
                return count
            self._ingest.records(session, batch, stop_at_gap=True)
            count += 1
        self._ingest.set_catching_up(session, False)
        return count

    async def read_all(self, session: SessionRecord, *, stop_at_gap: bool = False) -> None:
        """Store the whole spool. The caller holds the lifecycle lock. Raises StorageFailed."""
        for count, batch in enumerate(_batches(self._hosts.of(session).spooled_records(session))):
            self._registry.quarantine.check(session.id)
            if count and batch[-1].seq > session.spooled:
                self._ingest.set_catching_up(session, True)
            began = time.monotonic()
            self._ingest.records(session, batch, stop_at_gap=stop_at_gap)
            took_s = time.monotonic() - began
            await self._db.committed()
            # Sleep rather than yield once, because a request needs many event loop iterations.
            await asyncio.sleep(took_s / 2)
        self._ingest.set_catching_up(session, False)
        await self._db.committed()

    async def _read_rest(self, session: SessionRecord) -> None:
        """Read the remaining records. The lock blocks polling, archiving and resuming meanwhile."""
        while True:
            try:
                async with self._registry.lifecycle[session.id]:
                    await self.read_all(session, stop_at_gap=True)
                return
            except StorageFailed:
                await asyncio.sleep(_RETRY_AFTER_S)
            except OSError as error:  # A sidecar that still runs sends the rest itself.
                log.warning("Could not read the spool of session %s: %s", session.id, error)
                self._ingest.set_catching_up(session, False)
                return


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.body)
        if len(batch) == _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
