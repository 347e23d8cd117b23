"""The server's end of the link to one job."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import IO, TypeVar

import msgspec

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import OutOfReach, ToolFailed
from shepherd.domain.text import one_line
from shepherd.system.terminal import OutputBuffer

_Answer = TypeVar("_Answer")
_DECODER = msgspec.msgpack.Decoder(wire.News)
_TIMEOUT_S = 900  # A dead link is detected long before this.


class NodeLink:
    def __init__(self, hello: wire.Hello, send: Callable[[bytes], Awaitable[None]]) -> None:
        self.hello, self._send = hello, send
        self.seen, self.heard_at = wire.Seen(), time.monotonic()
        self.seen_changed = asyncio.Event()
        self.closed = asyncio.Event()
        self.viewers: dict[int, RemoteViewer] = {}
        self.packing = asyncio.Lock()  # A job has only one pack file, so transfers take turns.
        self.copying = asyncio.Lock()
        self.cached: list[str] = []  # Commits that the node is known to have.
        self.copied: set[str] = set()  # The names of the transcripts copied so far.
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[wire.Reply | None]] = {}

    def receive(self, frame: bytes) -> None:
        """Handle a frame from the job. Raise ValueError if it is malformed."""
        self.heard_at = time.monotonic()
        match news := _DECODER.decode(frame):
            case wire.Reply() if news.call in self._waiting:
                if not (reply := self._waiting[news.call]).done():
                    reply.set_result(news)
            case wire.Output() if viewer := self.viewers.get(news.viewer):
                viewer.unread.add(news.data)
            case wire.Seen() if news != self.seen:
                self.seen = news
                self.seen_changed.set()

    def close(self) -> None:
        self.closed.set()
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_result(None)
        for viewer in self.viewers.values():
            viewer.unread.add(b"")

    async def send(self, order: wire.Order, number: int = 0) -> None:
        """Send a command without waiting for a reply."""
        if self.closed.is_set():
            raise OutOfReach(self.hello.node)
        call = wire.Call(number, msgspec.Raw(msgspec.msgpack.encode(order)))
        await self._send(msgspec.msgpack.encode(call))

    async def call(
        self, order: wire.Order, answer_type: type[_Answer], timeout_s: float = _TIMEOUT_S
    ) -> _Answer:
        """Return the job's reply. Raise OutOfReach, or ToolFailed with the node's error."""
        number, node, reply = next(self._numbers), self.hello.node, None
        self._waiting[number] = asyncio.Future()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self.send(order, number)
                    reply = await self._waiting[number]
        finally:
            del self._waiting[number]
        if reply is None:
            raise OutOfReach(node)
        if reply.error is not None:
            raise ToolFailed(f"On {node}: {one_line(reply.error, 1_000)}")
        try:
            return msgspec.msgpack.decode(reply.value, type=answer_type)
        except (ValueError, RecursionError) as error:
            raise ToolFailed(f"{node} gave a strange answer ({error}). Upgrade it.") from None

    async def execute(self, order: wire.Order, timeout_s: float = _TIMEOUT_S) -> None:
        """Like `call`, for a command whose reply has no value."""
        await self.call(order, type(None), timeout_s)

    async def put(
        self, area: wire.Area, name: bytes, source: IO[bytes], *, executable: bool = False
    ) -> str:
        offset = 0
        while True:
            data = source.read(wire.CHUNK_BYTES)
            path = await self.call(wire.Put(area, name, offset, data, executable), str)
            if len(data) < wire.CHUNK_BYTES:
                return path
            offset += len(data)

    async def get(self, area: wire.Area, name: str, start: int, end: int, into: IO[bytes]) -> None:
        while start < end and (data := await self.call(wire.Get(area, name, start), bytes)):
            into.write(data := data[: end - start])
            start += len(data)

    async def open_viewer(
        self, cols: int, rows: int, *, passive: bool, command: str = ""
    ) -> "RemoteViewer":
        number = next(self._numbers)
        viewer = self.viewers[number] = RemoteViewer(self, number)
        await self.send(wire.OpenViewer(number, cols, rows, passive, command))
        return viewer


class RemoteViewer:
    def __init__(self, link: NodeLink, number: int) -> None:
        self._link, self._number, self.unread = link, number, OutputBuffer()

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data), wire.CHUNK_BYTES):
            await self._send(wire.Input(self._number, data[start : start + wire.CHUNK_BYTES]))

    async def resize(self, cols: int, rows: int) -> None:
        await self._send(wire.Resize(self._number, cols, rows))

    async def close(self) -> None:
        del self._link.viewers[self._number]
        await self._send(wire.CloseViewer(self._number))

    async def _send(self, order: wire.Order) -> None:
        with suppress(OutOfReach):  # Closing the link has already ended the viewer's output.
            await self._link.send(order)
