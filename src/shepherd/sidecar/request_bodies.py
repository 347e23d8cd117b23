"""The body of a request, piece by piece."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import h11

from shepherd.domain.errors import BadInput
from shepherd.sidecar.peers import READ_BYTES, Peer

_LINGER_S = 2
_CUT_OFF = "The request was cut off. Send it again."


class Rest(AsyncIterator[bytes]):
    """A body of known length, whose start came with its head."""

    def __init__(self, client: Peer, start: bytes, length: int) -> None:
        self._reader, self._start, self.left = client.reader, start, length

    async def __anext__(self) -> bytes:
        if not self.left:
            raise StopAsyncIteration
        piece = self._start or await self._reader.read(min(self.left, READ_BYTES))
        if not piece:
            raise BadInput(_CUT_OFF)
        self._start, self.left = b"", self.left - len(piece)
        return piece


async def pieces_of(client: Peer) -> AsyncIterator[bytes]:
    while isinstance(event := await client.next_event(), h11.Data):
        yield bytes(event.data)
    if not isinstance(event, h11.EndOfMessage):
        raise BadInput(_CUT_OFF)


async def discard(pieces: AsyncIterator[bytes]) -> None:
    """Closing on a refused body that is still coming would reset the connection, answer and all."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_S):
            async for _ in pieces:
                pass
