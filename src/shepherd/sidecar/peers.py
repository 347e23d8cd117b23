"""One end of an HTTP/1.1 connection, and relaying between two."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import suppress
from typing import TypeVar

import h11

from shepherd.domain.errors import BadInput

READ_BYTES = 256 * 1024
_DISCARD_TIMEOUT_S = 2
# These headers apply to a single connection, so a proxy does not forward them.
_HOP_BY_HOP = frozenset({
    b"connection", b"expect", b"host", b"keep-alive", b"proxy-authorization", b"proxy-connection",
    b"te", b"trailer", b"upgrade",
})  # fmt: skip

Headers = list[tuple[bytes, bytes]]
T = TypeVar("T")


class Peer:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, is_client: bool
    ) -> None:
        self.reader, self.writer = reader, writer
        self.http = h11.Connection(h11.SERVER if is_client else h11.CLIENT)

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(READ_BYTES))
        return event

    async def body_chunks(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.next_event(), h11.Data):
            yield bytes(event.data)
        if not isinstance(event, h11.EndOfMessage):
            raise BadInput("The request was cut off. Send it again.")

    async def discard_body(self) -> None:
        """Closing with unread data would reset the connection, and lose the response."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCARD_TIMEOUT_S):
                async for _ in self.body_chunks():
                    pass

    async def send(self, *events: h11.Event) -> None:
        self.writer.write(b"".join(self.http.send(event) or b"" for event in events))
        await self.writer.drain()

    async def respond(self, status: int, body: bytes, kind: str = "application/json") -> None:
        headers = [("Content-Type", kind), ("Content-Length", str(len(body)))]
        head = h11.Response(status_code=status, headers=headers)
        await self.send(head, h11.Data(body), h11.EndOfMessage())

    async def until_disconnect(self, work: Awaitable[T]) -> T:
        """Wait for the work, unless this peer hangs up first: that raises ConnectionError."""
        task, left = asyncio.ensure_future(work), asyncio.ensure_future(self._hangup())
        await asyncio.wait((task, left), return_when=asyncio.FIRST_COMPLETED)
        finished = task.done()
        task.cancel()
        left.cancel()
        await asyncio.wait((task, left))  # A reader takes one waiter at a time.
        if not finished:
            raise ConnectionError("hung up")
        return task.result()

    def start_next(self) -> bool:
        """Get ready for another request, and say whether the connection allows one."""
        both_done = self.http.our_state is h11.DONE and self.http.their_state is h11.DONE
        if both_done:
            self.http.start_next_cycle()
        return both_done and not self.reader.at_eof()

    async def _hangup(self) -> None:
        with suppress(OSError):
            while data := await self.reader.read(READ_BYTES):
                self.http.receive_data(data)  # The next request, sent early.
                if len(self.http.trailing_data[0]) > READ_BYTES:
                    return


def forwarded_headers(
    headers: Iterable[tuple[bytes, bytes]], drop: Iterable[bytes] = ()
) -> Headers:
    dropped = _HOP_BY_HOP.union(drop)
    pairs = [(name, value) for name, value in headers if name not in dropped]
    # With both, two parties could disagree on where the message ends.
    chunked = any(name == b"transfer-encoding" for name, _ in pairs)
    return [pair for pair in pairs if not (chunked and pair[0] == b"content-length")]


async def relay(client: Peer, upstream: Peer, request: h11.Request) -> None:
    """Send a request on with the client's body, and stream the reply back as it comes."""
    if client.http.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    await _copy_message(request, client, upstream)

    async def reply() -> None:
        while not isinstance(head := await upstream.next_event(), h11.Response):
            if not isinstance(head, h11.InformationalResponse):
                raise ConnectionError("the server hung up")
        onward = h11.Response(status_code=head.status_code, headers=forwarded_headers(head.headers))
        await _copy_message(onward, upstream, client)

    await client.until_disconnect(reply())  # So that Esc ends a model's answer, and its cost.


async def tunnel(one: Peer, other: Peer) -> None:
    """Copy bytes both ways until both have ended."""

    async def copy(source: Peer, sink: Peer) -> None:
        try:
            sink.writer.write(source.http.trailing_data[0])
            while data := await source.reader.read(READ_BYTES):
                sink.writer.write(data)
                await sink.writer.drain()
            if sink.writer.can_write_eof():
                sink.writer.write_eof()
            else:  # TLS, as to an https:// proxy, cannot end in one direction only.
                sink.writer.close()
        except OSError:
            sink.writer.close()

    await asyncio.gather(copy(one, other), copy(other, one))


async def _copy_message(head: h11.Event, source: Peer, sink: Peer) -> None:
    await sink.send(head)
    while not isinstance(event := await source.next_event(), h11.EndOfMessage):
        if not isinstance(event, h11.Data):
            raise ConnectionError("the message was cut off")
        await sink.send(event)
    await sink.send(h11.EndOfMessage())
