"""The loopback port that the agent's hooks are aimed at."""

import asyncio
import hmac
from contextlib import suppress

import h11
import msgspec

from shepherd.claude import hooks
from shepherd.claude.overlay import hooks_url
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, TooLarge, Unauthorized
from shepherd.domain.tokens import redact
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.run_folder import LaunchSpec
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Kind

_READ_BYTES = 256 * 1024


class _Head(msgspec.Struct):
    hook_event_name: object = None
    agent_id: object = None


class Listener:
    def __init__(self, spec: LaunchSpec, spool: Spool, holds: Holds) -> None:
        self._spec, self._spool, self._holds = spec, spool, holds
        self._path = hooks_url("", spec.session_id).encode()

    async def start(self) -> str:
        """Listen on a free port, and return its address."""
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=_READ_BYTES)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = h11.Connection(h11.SERVER)
        with suppress(OSError, h11.ProtocolError):
            while await self._exchange(connection, reader, writer):
                connection.start_next_cycle()
        writer.close()

    async def _exchange(
        self, connection: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Serve one request, and say whether another may follow."""
        request = await _next_event(connection, reader)
        if not isinstance(request, h11.Request):
            return False
        try:
            self._admit(request)
            body = redact(await _read_body(connection, reader))
            status, response = 200, await self._take(body, reader)
        except ShepherdError as error:
            status, response = error.status, msgspec.json.encode({"error": str(error)})
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(response)))]
        events = (h11.Response(status_code=status, headers=headers), h11.Data(response))
        writer.write(b"".join(connection.send(e) or b"" for e in (*events, h11.EndOfMessage())))
        await writer.drain()
        return connection.our_state is h11.DONE and connection.their_state is h11.DONE

    def _admit(self, request: h11.Request) -> None:
        headers = dict(request.headers)
        if request.method != b"POST" or request.target != self._path:
            raise NotFound("This port takes only its own agent's hooks.")
        expected = f"Bearer {self._spec.token}".encode()
        signed = hmac.compare_digest(headers.get(b"authorization", b""), expected)
        if b"origin" in headers or (self._spec.hooks_need_token and not signed):
            raise Unauthorized("Send this session's token, from outside a browser.")

    async def _take(self, body: bytes, reader: asyncio.StreamReader) -> bytes:
        try:
            head = msgspec.json.decode(body, type=_Head)  # Skips a large result without copying it.
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            payload = hooks.parse(body)
            head = _Head(payload.get("hook_event_name"), payload.get("agent_id"))
        hidden = bool(head.agent_id)
        if head.hook_event_name != hooks.HELD_EVENT or (hidden and self._spec.attended):
            self._spool.append(Kind.HOOK, body)
            return b"{}"
        number, response = self._holds.open(body, hidden=hidden)
        hung_up = asyncio.ensure_future(_wait_for_hangup(reader))
        await asyncio.wait((response, hung_up), return_when=asyncio.FIRST_COMPLETED)
        self._holds.drop(number)
        hung_up.cancel()
        await asyncio.wait((hung_up,))  # The reader takes one waiter at a time.
        return response.result()


async def _wait_for_hangup(reader: asyncio.StreamReader) -> None:
    with suppress(OSError):
        await reader.read(1)


async def _next_event(connection: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await reader.read(_READ_BYTES))
    return event


async def _read_body(connection: h11.Connection, reader: asyncio.StreamReader) -> bytes:
    parts, size = [], 0
    while isinstance(event := await _next_event(connection, reader), h11.Data):
        size += len(event.data)
        if size > hooks.MAX_BODY_BYTES:
            raise TooLarge(hooks.TOO_LARGE)
        parts.append(event.data)
    if not isinstance(event, h11.EndOfMessage):
        raise BadInput("The request was cut off. Send it again.")
    return b"".join(parts)
