"""The node's end of the connections that the server makes to a workspace's listeners."""

import asyncio
import itertools
from contextlib import suppress

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import WrongState
from shepherd.hosts.listeners import Streams

_QUIET_S = 60  # A read then returns nothing, before the server's call times out.


class Tunnels:
    def __init__(self) -> None:
        self._open: dict[int, Streams] = {}
        self._numbers = itertools.count(1)

    def add(self, streams: Streams) -> int:
        self._open[number := next(self._numbers)] = streams
        return number

    async def read(self, number: int) -> wire.Chunk:
        with suppress(TimeoutError):
            async with asyncio.timeout(_QUIET_S):
                data = await self._streams(number)[0].read(wire.CHUNK_BYTES)
            return wire.Chunk(data, is_end=not data)
        return wire.Chunk(b"", is_end=False)

    async def write(self, number: int, data: bytes) -> None:
        writer = self._streams(number)[1]
        writer.write(data)
        await writer.drain()

    def close(self, number: int) -> None:
        if streams := self._open.pop(number, None):
            streams[1].close()

    def close_all(self) -> None:
        for number in list(self._open):
            self.close(number)

    def _streams(self, number: int) -> Streams:
        if number not in self._open:
            raise WrongState("That connection has closed.")
        return self._open[number]
