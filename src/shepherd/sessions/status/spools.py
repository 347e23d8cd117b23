"""Reads the events that sidecars have left in their spool files, without delaying other work."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator

from shepherd.domain.errors import StorageFailed
from shepherd.domain.session import SessionRecord
from shepherd.hosts.registry import HostRegistry
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.sidecar.wire import Record

log = logging.getLogger(__name__)

_BATCH_RECORDS = 100
_BATCH_BYTES = 256 * 1024
_RETRY_AFTER_S = 1


class SpoolReader:
    def __init__(self, registry: SessionRegistry, ingest: Ingest, hosts: HostRegistry) -> None:
        self._registry, self._ingest, self._hosts = registry, ingest, hosts
        self._in_background: dict[str, asyncio.Task[None]] = {}

    def is_reading(self, session: SessionRecord) -> bool:
        return session.id in self._in_background

    def catch_up(self, session: SessionRecord, max_batches: int) -> int:
        """Read a short spool now, and the rest of a long one in the background.

        Return the number of batches read. The caller holds the session's lifecycle lock.
        """
        count = 0
        for batch in _batches(self._hosts.of(session).left_in_spool(session)):
            if count == max_batches or session.state.catching_up:
                self._ingest.set_catching_up(session, True)
                self._in_background[session.id] = asyncio.create_task(self._read_rest(session))
                return count
            self._ingest.records(session, batch, stop_at_gap=True)
            count += 1
        self._ingest.set_catching_up(session, False)
        return count

    def stop(self) -> None:
        for task in self._in_background.values():
            task.cancel()

    async def _read_rest(self, session: SessionRecord) -> None:
        """The lock keeps polling, archiving and resuming away until the record is current."""
        try:
            while True:
                try:
                    async with self._registry.lifecycle[session.id]:
                        left = self._hosts.of(session).left_in_spool(session)
                        await read_all(
                            self._registry, self._ingest, session, left, stop_at_gap=True
                        )
                    return
                except StorageFailed:
                    await asyncio.sleep(_RETRY_AFTER_S)
                except OSError as error:  # A sidecar that still runs sends the rest itself.
                    log.warning("Could not read the spool of session %s: %s", session.id, error)
                    self._ingest.set_catching_up(session, False)
                    return
        finally:
            del self._in_background[session.id]


async def read_all(
    registry: SessionRegistry,
    ingest: Ingest,
    session: SessionRecord,
    records: Iterable[Record],
    *,
    stop_at_gap: bool = False,
) -> None:
    """Store the records in batches. The caller holds the lifecycle lock. Raises StorageFailed."""
    for count, batch in enumerate(_batches(records)):
        registry.quarantine.check(session.id)
        if count and batch[-1].seq > session.spooled:
            ingest.set_catching_up(session, True)
        began = time.monotonic()
        ingest.records(session, batch, stop_at_gap=stop_at_gap)
        took_s = time.monotonic() - began
        await registry.db.committed()
        # A request takes many passes of the event loop, so one pass between batches is too few.
        await asyncio.sleep(took_s / 2)
    ingest.set_catching_up(session, False)
    await registry.db.committed()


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
