"""Finishes or undoes what a crash, or a commit that failed, has left half done."""

import asyncio
import logging
from dataclasses import dataclass

from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError
from shepherd.domain.events import StateLoaded
from shepherd.domain.session import SessionRecord
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.status.spools import SpoolReader
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic
from shepherd.workspaces.manager import Workspaces

log = logging.getLogger(__name__)

_RETRY_AFTER_S = 1
# The total number of spool batches read before the server starts answering. Each session gets at
# least one batch, which covers an ordinary restart.
_STARTUP_BATCHES = 20


@dataclass(eq=False)
class Reconciler:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _sessions: Sessions
    _workspaces: Workspaces
    _spools: SpoolReader
    _ingest: Ingest

    def __post_init__(self) -> None:
        self._has_rolled_back = False
        self._loop = self._background.add_loop(Periodic("reconcile", self._after_rollback, None))
        self._db.after_rollback.append(self._note_rollback)

    async def reconcile_all(self) -> None:
        batches_left = _STARTUP_BATCHES
        for session in list(self._registry.sessions.values()):
            if self._spools.is_reading(session):
                continue
            try:
                async with self._registry.lifecycle[session.id]:
                    batches_left -= await self._reconcile(session, max(batches_left, 1))
            except Exception as error:  # One session must not keep the server from starting.
                is_bug = not isinstance(error, ShepherdError | OSError)
                log.warning(
                    "Could not reconcile session %s: %s", session.id, error, exc_info=is_bug
                )
            # Give each session its own commit, and let a background spool reader take its lock.
            await asyncio.sleep(0)

    def _note_rollback(self) -> None:
        self._has_rolled_back = True
        self._loop.wake.set()

    async def _after_rollback(self) -> None:
        """Reconcile again, because a rollback leaves the records out of date, as a crash does."""
        if self._has_rolled_back:
            await asyncio.sleep(_RETRY_AFTER_S)
            self._has_rolled_back = False
            self._events.publish(StateLoaded())
            await self.reconcile_all()

    async def _reconcile(self, session: SessionRecord, max_batches: int) -> int:
        """Return how many batches of its spool were read."""
        known = self._registry.sessions
        if session.preparing and session.id in known:
            await self._sessions.recover_start(session)
        if session.id not in known:
            return 0
        if session.archived_at and self._workspaces.needs_trashing(session):
            await self._workspaces.move_to_trash(session)
        elif session.on_host:
            return self._spools.catch_up(session, max_batches)
        elif not session.state.requests:  # The reducer leaves a sleeping agent as it is.
            self._registry.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
        self._ingest.set_catching_up(session, False)
        return 0
