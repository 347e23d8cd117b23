"""The WebSocket through which a CLI reaches its adapter.

Its token works once, and is spent before the agent has a prompt. So an agent that finds the token
cannot use it, and the CLI itself listens on no port that the agent could reach.
"""

import asyncio
import hmac
from collections.abc import AsyncIterator
from contextlib import suppress

import h11
import wsproto
from wsproto import events
from wsproto.utilities import ProtocolError

from shepherd.domain.errors import Unauthorized
from shepherd.domain.tokens import new_token
from shepherd.providers.adapters.protocol import MAX_MESSAGE_BYTES
from shepherd.sidecar.peers import READ_BYTES, Peer


class ControlSocket:
    def __init__(self, client: Peer, request: h11.Request) -> None:
        self._client = client
        self._socket = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        self._socket.initiate_upgrade_connection(list(request.headers), request.target)
        self._write(events.AcceptConnection())
        self.closed = asyncio.Event()

    async def send(self, text: str) -> None:
        """Do nothing once the connection has ended, which `messages` shows."""
        with suppress(OSError, ProtocolError):
            self._write(events.TextMessage(text))
            await self._client.writer.drain()

    async def messages(self) -> AsyncIterator[str]:
        parts, size = list[str](), 0
        try:
            while size <= MAX_MESSAGE_BYTES and (
                data := await self._client.reader.read(READ_BYTES)
            ):
                self._socket.receive_data(data)
                for event in self._socket.events():
                    match event:
                        case events.TextMessage():
                            parts.append(event.data)
                            size += len(event.data)
                            if event.message_finished:
                                yield "".join(parts)
                                parts, size = [], 0
                        case events.Ping():
                            self._write(event.response())
                        case events.CloseConnection():
                            self._write(event.response())
                            return
        except (OSError, ProtocolError):
            return
        finally:
            self.closed.set()

    def _write(self, event: events.Event) -> None:
        if not self._client.writer.is_closing():
            self._client.writer.write(self._socket.send(event))


class ControlEndpoint:
    def __init__(self) -> None:
        self.token = new_token()
        self.accepted: asyncio.Future[ControlSocket] | None = None  # Set by whoever expects one.

    def takes(self, request: h11.Request) -> bool:
        return self.accepted is not None and request.target == b"/"

    async def serve(self, client: Peer, request: h11.Request) -> None:
        offered = dict(request.headers).get(b"authorization", b"")
        is_signed = hmac.compare_digest(offered, f"Bearer {self.token}".encode())
        if not (is_signed and self.accepted and not self.accepted.done()):
            raise Unauthorized("This takes one connection, from the agent's CLI as it starts.")
        try:
            socket = ControlSocket(client, request)
        except ProtocolError:
            raise Unauthorized("This takes only a WebSocket.") from None
        self.accepted.set_result(socket)
        await socket.closed.wait()
        raise ConnectionError("The WebSocket has ended, and no HTTP can follow it.")
