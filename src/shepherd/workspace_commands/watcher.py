"""Keeps each session's services and listening ports up to date, and asks about refused hosts.

A search reads every process, so it covers only sessions in which something may have changed.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from shepherd.domain import events
from shepherd.domain.errors import OutOfReach
from shepherd.domain.session import SessionRecord
from shepherd.domain.workspace_commands import SERVICE_PREFIX, Refusal, Survey, service_of
from shepherd.hosts.registry import HostRegistry
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.network import Network
from shepherd.sidecar.wire import Connection
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

_EVERY_S = 2
_EXPECTED_FOR_S = 30  # A server that was started in the background may take this long to listen.
_QUIET_EVERY_S = 10  # For sessions in which something runs, but nothing has just been started.


@dataclass(eq=False)
class Watcher:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _hosts: HostRegistry
    _network: Network

    def __post_init__(self) -> None:
        self._expected_until: dict[str, float] = {}
        self._occupied: set[str] = set()  # The sessions in which something runs or listens.
        self._all_seen_at = 0.0
        self._loop = self._background.add_loop(
            Periodic("listening ports", self._check, self._pause_s, min_pause_s=_EVERY_S)
        )
        self._sharing = self._background.runner("allowlists of commands")
        self._events.on_session((events.RequestAnswered,), self._request_answered)
        self._events.on(events.ToolUsed, self._tool_used)
        self._events.on(events.StateLoaded, self._state_loaded)

    def expect_changes(self, session: SessionRecord) -> None:
        self._expected_until[session.id] = time.monotonic() + _EXPECTED_FOR_S
        self._loop.wake.set()

    async def refresh(self, session: SessionRecord) -> Survey:
        if session.archived_at:
            return Survey()
        if (survey := (await self._refresh([session])).get(session.id)) is None:
            raise OutOfReach(session.node)
        return survey

    def ask_about(self, session: SessionRecord, refused: Sequence[Refusal]) -> None:
        """Treat a command's refusals as the agent's own."""
        if session.sandbox_profile == "autonomous" and not session.archived_at:
            for each in refused:
                made = Connection(each.host, each.port, "refused", each.private_address, each.error)
                self._network.connection_seen(session, made, now_ms())

    def _request_answered(self, session: SessionRecord) -> None:
        """The answer may have allowed a host, which a survey passes on to the commands."""
        if session.sandbox_profile == "autonomous" and session.id in self._occupied:
            self._sharing.start_or_repeat(session.id, partial(self._refresh, [session]))

    def _tool_used(self, event: events.ToolUsed) -> None:
        if event.may_change_files:
            self.expect_changes(event.session)

    def _state_loaded(self, _: events.StateLoaded) -> None:
        self._occupied = {session.id for session in self._registry.listed() if session.workspace}
        self._loop.wake.set()

    def _pause_s(self) -> float | None:
        if self._expected_until:
            return 0
        return _QUIET_EVERY_S if self._occupied else None

    async def _check(self) -> None:
        now, due = time.monotonic(), set(self._expected_until)
        self._expected_until = {k: end for k, end in self._expected_until.items() if end > now}
        if now - self._all_seen_at >= _QUIET_EVERY_S:
            due, self._all_seen_at = due | self._occupied, now
        sessions = [session for session in self._registry.listed() if session.id in due]
        self._occupied -= due - {session.id for session in sessions}
        began = time.monotonic()
        await self._refresh([session for session in sessions if not session.is_remote])
        # On a busy machine a search is slow, and must not take the time that hooks need.
        self._loop.min_pause_s = max(_EVERY_S, min(20 * (time.monotonic() - began), _QUIET_EVERY_S))
        await self._refresh([session for session in sessions if session.is_remote])

    async def _refresh(self, sessions: Sequence[SessionRecord]) -> dict[str, Survey]:
        surveys: dict[str, Survey] = {}
        for name in {session.host for session in sessions}:
            hosted = [session for session in sessions if session.host == name]
            surveys |= await self._hosts.named(name).workspace_commands.survey(hosted)
        for session in sessions:
            if session.id in surveys and not session.archived_at:
                self._apply(session, surveys[session.id])
        return surveys

    def _apply(self, session: SessionRecord, survey: Survey) -> None:
        self.ask_about(session, survey.refused)
        listening = sorted(listener.port for listener in survey.listeners)
        services = [
            service_of(command, survey.listeners, session.service_ports.get(name))
            for command in survey.commands
            if (name := command.name.removeprefix(SERVICE_PREFIX)) != command.name
        ]
        if (listening, services) != (session.listening, session.services):
            session.listening, session.services = listening, services
            self._registry.announce(session)
        if any(service["state"] == "starting" for service in services):
            self.expect_changes(session)
        is_busy = session.state.background_commands or session.state.calls
        if listening or is_busy or any(command.is_running for command in survey.commands):
            if session.id not in self._occupied:
                self._occupied.add(session.id)
                self._loop.wake.set()
        else:
            self._occupied.discard(session.id)
