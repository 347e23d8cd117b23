"""Finishes or undoes what a crash, or a commit that failed, has left half done."""

import asyncio
import logging

from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.hosts.every import Hosts
from shepherd.services.ingest import Ingest
from shepherd.services.sessions import Sessions
from shepherd.services.supervisor import Supervisor
from shepherd.services.workspaces import Workspaces
from shepherd.tools.clock import now_ms

log = logging.getLogger(__name__)

_AGAIN_AFTER_S = 1


class TakingUp:
    def __init__(
        self,
        supervisor: Supervisor,
        sessions: Sessions,
        workspaces: Workspaces,
        hosts: Hosts,
        ingest: Ingest,
    ) -> None:
        self._supervisor, self._sessions, self._workspaces = supervisor, sessions, workspaces
        self._hosts, self._ingest = hosts, ingest
        self._rolled_back = asyncio.Event()
        supervisor.db.after_rollback.append(self._rolled_back.set)

    async def everything(self) -> None:
        for session in list(self._supervisor.sessions.values()):
            try:
                async with self._supervisor.lifecycle[session.id]:
                    await self._take_up(session)
            except (ShepherdError, OSError) as error:
                log.warning("Could not take up session %s: %s", session.id, error)

    async def run(self) -> None:
        """A rollback leaves the records behind what has happened, just as a crash does."""
        while True:
            await self._rolled_back.wait()
            await asyncio.sleep(_AGAIN_AFTER_S)
            self._rolled_back.clear()
            try:
                await self.everything()
            except Exception:
                log.exception("Could not take the sessions up again")

    async def _take_up(self, session: SessionRecord) -> None:
        known = self._supervisor.sessions
        if session.preparing and session.id in known:
            await self._sessions.settle_start(session)
        if session.id not in known:
            return
        if session.archived_at and self._workspaces.is_left_out(session):
            await self._workspaces.put_away(session)
        elif session.on_host:
            left = self._hosts.of(session).left_in_spool(session)
            self._ingest.records(session, left, stop_at_gap=True)
        elif not session.state.requests:
            self._supervisor.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
