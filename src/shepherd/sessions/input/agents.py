"""Gives providers what they need to type into an agent, or to send its adapter an order."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from shepherd.domain import observations as seen
from shepherd.domain.events import SessionArchived, StatusChanged
from shepherd.domain.messages import MessageRecord
from shepherd.domain.orders import Interrupt, Send
from shepherd.domain.responses import ScreenText
from shepherd.domain.session import SessionRecord
from shepherd.hosts.registry import HostRegistry
from shepherd.providers.protocol import Agent
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.sessions.status.poller import Poller
from shepherd.store import messages
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus

T = TypeVar("T")

_TURN_ENDINGS = ("interrupted", "finished", "background", "error", "limit")


@dataclass(eq=False)
class Agents:
    db: Database
    _events: EventBus
    links: Links
    registry: SessionRegistry
    poller: Poller
    hosts: HostRegistry

    def __post_init__(self) -> None:
        self._known: dict[str, _Agent] = {}
        self._events.on(StatusChanged, self._status_changed)
        self._events.on(SessionArchived, lambda event: self._known.pop(event.session.id, None))

    def of(self, session: SessionRecord) -> Agent:
        if session.id not in self._known:
            self._known[session.id] = _Agent(self, session)
        return self._known[session.id]

    def _status_changed(self, event: StatusChanged) -> None:
        if event.data["reason"] in _TURN_ENDINGS and (agent := self._known.get(event.session.id)):
            agent.ended_turns += 1


class _Agent:
    def __init__(self, services: Agents, session: SessionRecord) -> None:
        self._services, self._host = services, services.hosts.of(session)
        self._memory: dict[object, Any] = {}
        self.session, self.ended_turns = session, 0

    @property
    def keyboard(self) -> asyncio.Lock:
        return self._services.registry.keyboard[self.session.id]

    def memory(self, kind: Callable[[Agent], T]) -> T:
        if kind not in self._memory:
            self._memory[kind] = kind(self)
        return cast(T, self._memory[kind])

    def observe(self, observation: seen.Observation) -> None:
        self._services.registry.observe(self.session, observation)

    async def until(self, condition: Callable[[], object], timeout_s: float | None) -> bool:
        return await self._services.registry.until(self.session, condition, timeout_s)

    async def committed(self) -> None:
        await self._services.db.committed()

    def last_typed_message(self) -> MessageRecord | None:
        return messages.last_typed(self._services.db, self.session.id)

    def order(self, order: Send | Interrupt) -> bool:
        self._services.links.send(self.session.id, order)
        return self._services.links.is_up(self.session.id)

    async def poll_now(self) -> seen.Polled:
        return await self._services.poller.poll_now(self.session)

    async def poll_until(
        self, condition: Callable[[seen.Polled], object], timeout_s: float
    ) -> seen.Polled:
        return await self._services.poller.poll_until(self.session, condition, timeout_s)

    def report(self) -> seen.StatusReport | None:
        return self._host.report(self.session)

    async def screen_text(self) -> ScreenText:
        return await self._host.screen_text(self.session)

    async def paste(self, text: str) -> None:
        await self._host.paste(self.session, text)

    async def press(self, keys: Sequence[str]) -> None:
        await self._host.press(self.session, keys)

    async def share_image(self, image: Path) -> str:
        return await self._host.share_image(self.session, image)
