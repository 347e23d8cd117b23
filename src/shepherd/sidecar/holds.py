"""The agent's HTTP requests that stay open until the server sends an answer."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import HoldEnd, Kind


class _Hold(NamedTuple):
    response: asyncio.Future[bytes]
    hidden: bool  # A sub-agent's request may draw no dialog while it is held.
    # An adapter's. It passes the response to the CLI, and then closes the hold itself.
    pass_on: Callable[[dict[str, Any]], None] | None = None


class Holds:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._open: dict[int, _Hold] = {}

    @property
    def numbers(self) -> list[int]:
        return list(self._open)

    @property
    def hidden(self) -> list[int]:
        return [number for number, hold in self._open.items() if hold.hidden]

    def open(
        self, body: bytes, *, kind: Kind = Kind.HELD_HOOK, hidden: bool = False
    ) -> tuple[int, asyncio.Future[bytes]]:
        number = self._spool.append(kind, body)
        self._open[number] = _Hold(asyncio.get_running_loop().create_future(), hidden)
        return number, self._open[number].response

    def open_for_adapter(self, body: bytes, pass_on: Callable[[dict[str, Any]], None]) -> int:
        number, _ = self.open(body)
        self._open[number] = self._open[number]._replace(pass_on=pass_on)
        return number

    def respond(self, number: int, response: dict[str, Any] | None) -> None:
        if response and (hold := self._open.get(number)) and hold.pass_on:
            self._open[number] = hold._replace(pass_on=lambda _: None)  # The server repeats it.
            hold.pass_on(response)
        else:
            self._end(number, "answered" if response else "released", response)

    def confirm(self, number: int) -> None:
        """The CLI has taken the response that its adapter passed on."""
        self._end(number, "answered", None)

    def drop(self, number: int) -> None:
        """The agent has stopped waiting."""
        self._end(number, "dropped", None)

    def _end(
        self,
        number: int,
        how: Literal["answered", "dropped", "released"],
        response: dict[str, Any] | None,
    ) -> None:
        if hold := self._open.pop(number, None):
            self._spool.append(Kind.HOLD_END, msgspec.json.encode(HoldEnd(number, how)))
            hold.response.set_result(msgspec.json.encode(response or {}))
