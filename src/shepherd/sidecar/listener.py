"""The loopback port that takes an agent's hooks and, from a sandbox, its model and web requests."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11
import msgspec

from shepherd.claude import hooks
from shepherd.claude.model_access import is_model_route
from shepherd.claude.overlay import session_url
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, TooLarge, Unauthorized
from shepherd.domain.tokens import redact
from shepherd.sidecar.approval import ApprovalGate
from shepherd.sidecar.egress import Egress
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.model_proxy import ModelProxy
from shepherd.sidecar.peers import READ_BYTES, Peer
from shepherd.sidecar.run_folder import LaunchSpec
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Kind

_MAX_CONNECTIONS = 400  # Each may take two of the usual 1,024 descriptors.


class _Head(msgspec.Struct):
    hook_event_name: object = None
    agent_id: object = None
    rate_limits: object = None


class Listener:
    def __init__(
        self,
        spec: LaunchSpec,
        spool: Spool,
        holds: Holds,
        egress: Egress | None,
        gate: ApprovalGate,
    ) -> None:
        self._spec, self._spool, self._holds, self._egress = spec, spool, holds, egress
        self._model = ModelProxy(spec.sandbox, spec.token) if spec.sandbox else None
        self._gate = gate if spec.mcp_config else None
        own_url, routes = session_url("", spec.session_id), ("hooks", "status-line", "mcp")
        self._own_routes = {f"{own_url}/{route}".encode(): route for route in routes}
        self._reported_limits: object = None
        self._servers: list[asyncio.Server] = []
        self._connections = 0

    async def serve(self, port: socket.socket) -> str:
        """Serve HTTP on a listening socket, and return its address."""

        async def exchange_all(client: Peer) -> None:
            while isinstance(request := await client.next_event(), h11.Request):
                try:
                    await self._route(client, request)
                except ShepherdError as error:
                    if client.http.their_state is h11.SEND_BODY:  # Else the close is a reset.
                        await _read_body(client)
                    await client.respond(error.status, msgspec.json.encode({"error": str(error)}))
                if not client.start_next():
                    return

        await self._accept(port, exchange_all)
        return f"http://127.0.0.1:{port.getsockname()[1]}"

    async def forward(self, port: socket.socket) -> None:
        egress, number = self._egress, port.getsockname()[1]
        assert egress is not None
        await self._accept(port, lambda client: egress.forward(client, number))

    async def _accept(self, port: socket.socket, serve: Callable[[Peer], Awaitable[None]]) -> None:
        async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections += 1
            try:
                with suppress(OSError, h11.ProtocolError, ShepherdError):
                    if self._connections <= _MAX_CONNECTIONS:
                        # asyncio leaves Nagle's delay on for a socket that it did not make.
                        accepted = writer.get_extra_info("socket")
                        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        await serve(Peer(reader, writer, is_client=True))
            finally:
                self._connections -= 1
                writer.close()

        self._servers.append(await asyncio.start_server(connected, sock=port, limit=READ_BYTES))

    async def _route(self, client: Peer, request: h11.Request) -> None:
        if route := self._own_routes.get(request.target):
            self._admit(dict(request.headers))
            body = redact(await _read_body(client))
            if request.method != b"POST":  # An MCP client asks for a stream, and takes this as no.
                await client.respond(405, b"")
            elif route == "hooks":
                await client.respond(200, await self._take(client, body))
            elif route == "mcp" and self._gate:
                reply = await self._gate.serve_mcp(body)
                await client.respond(200 if reply else 202, reply or b"")
            else:
                self._take_status_line(body)
                await client.respond(200, b"{}")
        elif self._model and is_model_route(request.method, request.target):
            await self._model.serve(client, request)
        elif self._egress and not request.target.startswith(b"/"):
            await self._egress.serve(client, request)
        else:
            raise NotFound("This port takes only its own agent's hooks and model calls.")

    def _admit(self, headers: dict[bytes, bytes]) -> None:
        expected = f"Bearer {self._spec.token}".encode()
        signed = hmac.compare_digest(headers.get(b"authorization", b""), expected)
        if b"origin" in headers or (self._spec.hooks_need_token and not signed):
            raise Unauthorized("Send this session's token, from outside a browser.")

    def _take_status_line(self, body: bytes) -> None:
        """It comes several times a turn, so pass it on only when the limits in it change."""
        with suppress(ValueError, RecursionError):
            limits = msgspec.json.decode(body, type=_Head).rate_limits
            if limits and limits != self._reported_limits:
                self._reported_limits = limits
                self._spool.append(Kind.STATUS_LINE, body)

    async def _take(self, client: Peer, body: bytes) -> bytes:
        try:
            head = msgspec.json.decode(body, type=_Head)  # Skips a large result without copying it.
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            payload = hooks.parse(body)
            head = _Head(payload.get("hook_event_name"), payload.get("agent_id"))
        hidden = bool(head.agent_id)
        if head.hook_event_name != hooks.HELD_EVENT or (hidden and self._spec.attended):
            self._spool.append(Kind.HOOK, body)
            gate = self._gate if head.hook_event_name == hooks.GATED_EVENT else None
            return (gate and gate.refusal(body)) or b"{}"
        number, response = self._holds.open(body, hidden=hidden)
        try:
            return await client.unless_it_leaves(asyncio.shield(response))
        finally:
            self._holds.drop(number)


async def _read_body(client: Peer) -> bytes:
    parts, size = [], 0
    while isinstance(event := await client.next_event(), h11.Data):
        size += len(event.data)
        if size > hooks.MAX_BODY_BYTES:
            raise TooLarge(hooks.TOO_LARGE)
        parts.append(event.data)
    if not isinstance(event, h11.EndOfMessage):
        raise BadInput("The request was cut off. Send it again.")
    return b"".join(parts)
