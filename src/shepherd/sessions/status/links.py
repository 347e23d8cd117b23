"""Sends commands to connected sidecars over their WebSockets."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.sidecar import wire

# None tells the connection to close. The sidecar then connects again and resends.
Orders = asyncio.Queue[wire.Order | None]

_TIMEOUT_S = 5


class Links:
    def __init__(self) -> None:
        self._orders: dict[str, Orders] = {}
        self._endings: dict[tuple[str, int], asyncio.Future[str]] = {}

    @contextmanager
    def connected(self, session_id: str) -> Iterator[Orders]:
        self.drop(session_id)
        orders = self._orders[session_id] = Orders()
        try:
            yield orders
        finally:
            if self._orders.get(session_id) is orders:
                del self._orders[session_id]

    def is_up(self, session_id: str) -> bool:
        return session_id in self._orders

    async def wait_for(self, session: SessionRecord) -> None:
        """Wait briefly for the sidecar to reconnect, as it must after a server restart."""
        deadline = time.monotonic() + _TIMEOUT_S
        while session.state.has_sidecar and not (session.state.ended or session.state.asleep):
            if self.is_up(session.id) or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.05)

    def drop(self, session_id: str) -> None:
        if orders := self._orders.pop(session_id, None):
            orders.put_nowait(None)

    def send(self, session_id: str, order: wire.Order) -> None:
        """Send if the sidecar is connected. What it missed is sent again after its next hello."""
        if orders := self._orders.get(session_id):
            orders.put_nowait(order)

    def respond(self, session_id: str, hold: int, response: Json | None) -> None:
        self.send(session_id, wire.Respond(hold, response))

    async def answer(self, session_id: str, hold: int, response: Json) -> str | None:
        """Respond to a held hook. Return how the hold ended, or None if the sidecar is silent."""
        ending = self._endings[session_id, hold] = asyncio.Future[str]()
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                while not ending.done():  # After a restart, the link is back within a second.
                    self.respond(session_id, hold, response)
                    await asyncio.wait((ending,), timeout=0.25)
            return ending.result()
        except TimeoutError:
            return None
        finally:
            del self._endings[session_id, hold]

    def hold_ended(self, session_id: str, end: wire.HoldEnd) -> None:
        ending = self._endings.get((session_id, end.hold))
        if ending and not ending.done():
            ending.set_result(end.how)
