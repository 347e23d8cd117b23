"""Polling: covers what no hook reports, and notices agents that have gone."""

import asyncio
import logging
import time
from collections.abc import Sequence

from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.observations import OwnReport, Polled
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState
from shepherd.hosts.protocol import Host, Look
from shepherd.services.launcher import Launcher
from shepherd.services.supervisor import Supervisor
from shepherd.tools.clock import now_ms

log = logging.getLogger(__name__)

_TICK_S = 0.4
_HOST_EVERY_S = 2  # When no screen is wanted, the host is only asked who is still there.
_QUIET_MS = 1_000


class Poller:
    def __init__(
        self, supervisor: Supervisor, launcher: Launcher, host: Host, stall_after_s: float
    ) -> None:
        self._supervisor, self._launcher, self._host = supervisor, launcher, host
        self._stall_after_ms = int(stall_after_s * 1000)
        self._polled_at: dict[str, int] = {}
        self._host_asked_at = 0.0
        self._failing = False

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            try:
                await self.poll_all()
            except Exception:
                log.exception("Polling failed")

    async def poll_all(self) -> None:
        supervisor, at = self._supervisor, now_ms()
        sessions = [s for s in supervisor.sessions.values() if s.on_host and self._is_free(s)]
        runs = {session.id: session.run for session in sessions}
        reports = {session.id: self._host.report(session) for session in sessions}
        wanted = {
            s.id for s in sessions if s.workspace and _wants_screen(s.state, reports[s.id], at)
        }
        looks: dict[str, Look] = {}
        if sessions and (wanted or time.monotonic() - self._host_asked_at >= _HOST_EVERY_S):
            looks = await self._ask_host(sessions, wanted)
        for session in sessions:
            look = looks.get(session.id, Look())
            if not session.on_host or session.run != runs[session.id] or not self._is_free(session):
                continue
            if look.gone:
                await self._reap(session)
            elif look.screen or session.id not in wanted:
                self._observe(session, at, reports[session.id], look)

    async def look_now(self, session: SessionRecord) -> Polled:
        """Look at one agent afresh, before typing into it. Raises ToolFailed if tmux is silent."""
        at, report = now_ms(), self._host.report(session)
        look = (await self._host.look([session], [session.id]))[session.id]
        return self._observe(session, at, report, look)

    def _is_free(self, session: SessionRecord) -> bool:
        return not self._supervisor.lifecycle[session.id].locked()

    async def _ask_host(
        self, sessions: Sequence[SessionRecord], wanted: set[str]
    ) -> dict[str, Look]:
        self._host_asked_at = time.monotonic()
        try:
            looks = await self._host.look(sessions, wanted)
        except ToolFailed as error:
            if not self._failing:
                log.warning("Cannot see the panes for now: %s", error)
            self._failing = True
            return {}
        self._failing = False
        return looks

    def _observe(
        self, session: SessionRecord, at: int, report: OwnReport | None, look: Look
    ) -> Polled:
        poll = Polled(
            at=at,
            report=report,
            screen=look.screen,
            attended=look.attended,
            stall_after_ms=self._stall_after_ms,
        )
        if at >= self._polled_at.get(session.id, 0):  # A later look may have overtaken this one.
            self._polled_at[session.id] = at
            self._supervisor.observe(session, poll)
        return poll

    async def _reap(self, session: SessionRecord) -> None:
        self._polled_at.pop(session.id, None)
        try:
            async with self._supervisor.lifecycle[session.id]:
                await self._launcher.reap(session)
        except ShepherdError as error:
            log.warning("Could not tidy up after session %s: %s", session.id, error)
        else:
            log.info("The agent of session %s is gone: %s", session.id, session.state.phase)


def _wants_screen(state: AgentState, report: OwnReport | None, at: int) -> bool:
    if report is None or report.view == "dialog" or state.requests or not state.hook_at:
        return True
    unsettled = state.phase in ("starting", "working")
    return unsettled and (report.view != "working" or at - state.hook_at >= _QUIET_MS)
