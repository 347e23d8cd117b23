"""The loopback port that takes an agent's hooks and, from a sandbox, its model and web requests."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11
import msgspec

from shepherd.domain import body_limits
from shepherd.domain.errors import NotFound, ShepherdError, TooLarge, Unauthorized
from shepherd.domain.launch import LaunchSpec, mcp_token, session_url
from shepherd.domain.rate_limiter import PAUSE_AFTER_REFUSAL_S, TooMany
from shepherd.domain.tokens import redact
from shepherd.providers.sidecar_parts import HookDriver
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.approval import ApprovalGate
from shepherd.sidecar.connections import Connections
from shepherd.sidecar.control import ControlEndpoint
from shepherd.sidecar.egress import Egress
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.mcp_endpoint import McpEndpoint
from shepherd.sidecar.model_proxy import ModelProxy
from shepherd.sidecar.peers import READ_BYTES, Peer
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.web_proxy import WebProxy
from shepherd.sidecar.wire import Kind

# Claude Code would write even `{}` into its transcript, for every hook.
_NO_DECISION = b""


class Listener:
    def __init__(
        self,
        spec: LaunchSpec,
        spool: Spool,
        holds: Holds,
        admission: Admission,
        web: WebProxy | None,
        gate: ApprovalGate | None,
        model: ModelProxy | None,
        driver: HookDriver | None,
    ) -> None:
        self._spec, self._spool, self._holds, self._admission = spec, spool, holds, admission
        self._web, self._gate, self._model, self._driver = web, gate, model, driver
        own_url, routes = session_url("", spec.session_id), ("hooks", "status-line", "mcp")
        self._own_routes = {f"{own_url}/{route}".encode(): route for route in routes}
        self._mcp = McpEndpoint(holds, gate, lead=spec.is_lead) if gate or spec.is_lead else None
        self.control = ControlEndpoint()
        self._reported_limits: object = None
        self._servers: list[asyncio.Server] = []
        self._connections = Connections()

    async def serve(self, port: socket.socket) -> str:
        """Serve HTTP on a listening socket, and return its address."""

        async def exchange_all(client: Peer) -> None:
            while await self._exchange(client):
                pass

        await self._accept(port, exchange_all)
        return f"http://127.0.0.1:{port.getsockname()[1]}"

    async def forward(self, port: socket.socket) -> None:
        egress, number = self._web, port.getsockname()[1]
        assert isinstance(egress, Egress)

        async def join(client: Peer) -> None:
            with self._connections.used(client, "connections to the web"):
                await egress.forward(client, number)

        await self._accept(port, join)

    async def _accept(self, port: socket.socket, serve: Callable[[Peer], Awaitable[None]]) -> None:
        async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            client = Peer(reader, writer, is_client=True)
            self._connections.add(client)
            try:
                with suppress(OSError, h11.ProtocolError, ShepherdError):
                    # asyncio leaves Nagle's delay on for a socket that it did not make.
                    accepted = writer.get_extra_info("socket")
                    accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    await serve(client)
            finally:
                self._connections.close(client)

        self._servers.append(await asyncio.start_server(connected, sock=port, limit=READ_BYTES))

    async def _exchange(self, client: Peer) -> bool:
        """Serve one request, and say whether another may follow."""
        if not isinstance(request := await client.next_event(), h11.Request):
            return False
        try:
            await self._route(client, request)
        except ShepherdError as error:
            await client.respond(*self._refuse(request.target, error))
            if isinstance(error, TooMany):
                await asyncio.sleep(PAUSE_AFTER_REFUSAL_S)
        if client.http.their_state is h11.SEND_BODY:
            await client.discard_body()
        return client.start_next()

    async def _route(self, client: Peer, request: h11.Request) -> None:
        route = self._own_routes.get(request.target)
        if route and (self._driver or (route == "mcp" and self._mcp)):
            await client.respond(*await self._serve_own(client, request))
        elif self.control.takes(request):
            with self._connections.used(client, "hooks"):
                await self.control.serve(client, request)
        elif self._model and self._model.takes(request):
            with self._connections.used(client, "model calls"):
                await self._model.serve(client, request)
        elif self._web and not request.target.startswith(b"/"):
            with self._connections.used(client, "connections to the web"):
                await self._web.serve(client, request)
        else:
            raise NotFound("This port takes only its own agent's hooks and model calls.")

    async def _serve_own(self, client: Peer, request: h11.Request) -> tuple[int, bytes]:
        """Serve a hook, a status line or an MCP message. Return the status and the body."""
        headers, route = dict(request.headers), self._own_routes[request.target]
        if int(headers.get(b"content-length", 0)) > body_limits.MAX_BODY_BYTES:
            raise TooLarge(body_limits.TOO_LARGE)
        self._authenticate(headers)
        if request.method != b"POST":
            return 405, b""  # This tells an MCP client that there is no event stream.
        with self._connections.used(client, "hooks"):
            async with self._admission.body(client.body_chunks()) as body:
                if route == "hooks" and self._driver:
                    return 200, await self._take_hook(self._driver, client, body)
                body_limits.check_value_count(body)
                if route == "mcp" and self._mcp:
                    reply = await self._mcp.serve(redact(body))
                    return (200, reply) if reply else (202, b"")
                if self._driver:
                    self._take_status_line(self._driver, redact(body))
                return 200, b"{}"

    def _refuse(self, target: bytes, error: ShepherdError) -> tuple[int, bytes]:
        """A failed hook lets its tool run, so one that is past a limit must deny it instead."""
        is_past_limit = self._own_routes.get(target) == "hooks" and error.status in (413, 429)
        if is_past_limit and self._driver and self._gate and not self._gate.is_open:
            return 200, self._driver.refusal()
        detail = {"detail": error.detail} if error.detail else {}
        return error.status, msgspec.json.encode({"error": error.message, **detail})

    def _authenticate(self, headers: dict[bytes, bytes]) -> None:
        token = self._spec.token if self._driver else mcp_token(self._spec.token)
        expected = f"Bearer {token}".encode()
        signed = hmac.compare_digest(headers.get(b"authorization", b""), expected)
        if b"origin" in headers or (self._spec.hooks_need_token and not signed):
            if self._driver:
                self._driver.note_unsigned_hook()
            raise Unauthorized("Send this session's token, from outside a browser.")

    def _take_status_line(self, driver: HookDriver, body: bytes) -> None:
        """Spool a status line only if its plan limits have changed. Several come each turn."""
        if (limits := driver.limits_in(body)) and limits != self._reported_limits:
            self._reported_limits = limits
            self._spool.append(Kind.STATUS_LINE, body)

    async def _take_hook(self, driver: HookDriver, client: Peer, sent: bytes) -> bytes:
        if (hook := driver.read(sent)) is None:
            return _NO_DECISION
        self._admission.count_subagents(hook)
        body, hidden = redact(hook.body), bool(hook.subagent_id)
        if not hook.is_request or (hidden and self._spec.attended):
            self._spool.append(Kind.HOOK, body)
            is_refused = hook.needs_approval and self._gate and not self._gate.is_open
            return driver.refusal() if is_refused else _NO_DECISION
        number, response = self._holds.open(body, hidden=hidden)
        del hook, body  # They may be large, and the answer may take hours.
        try:
            return await client.until_disconnect(asyncio.shield(response))
        finally:
            self._holds.drop(number)
