"""The loopback port that takes an agent's hooks and, from a sandbox, its model and web requests."""

import asyncio
import hmac
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import h11
import msgspec

from shepherd.domain.errors import NotFound, ShepherdError, TooLarge, Unauthorized
from shepherd.domain.rate_limiter import PAUSE_AFTER_REFUSAL_S, TooMany
from shepherd.domain.tokens import redact
from shepherd.providers.claude import hook_bodies
from shepherd.providers.claude.hook_probe import Evidence
from shepherd.providers.claude.model_access import is_model_route
from shepherd.providers.claude.overlay import session_url
from shepherd.sidecar import plain_posts
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.connections import Connections
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.peers import READ_BYTES, Peer
from shepherd.sidecar.request_bodies import Rest, discard, pieces_of
from shepherd.sidecar.run_folder import LaunchSpec
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Kind

if TYPE_CHECKING:
    from shepherd.sidecar.approval import ApprovalGate
    from shepherd.sidecar.egress import Egress
    from shepherd.sidecar.model_proxy import ModelProxy

# Claude Code would write even `{}` into its transcript, for every hook.
_NO_DECISION = b""


class _StatusLine(msgspec.Struct):
    rate_limits: object = None


class Listener:
    def __init__(
        self,
        spec: LaunchSpec,
        spool: Spool,
        holds: Holds,
        admission: Admission,
        egress: "Egress | None",
        gate: "ApprovalGate | None",
        model: "ModelProxy | None",
    ) -> None:
        self._spec, self._spool, self._holds, self._admission = spec, spool, holds, admission
        self._egress, self._gate, self._model = egress, gate, model
        own_url, routes = session_url("", spec.session_id), ("hooks", "status-line", "mcp")
        self._own_routes = {f"{own_url}/{route}".encode(): route for route in routes}
        self._reported_limits: object = None
        self._servers: list[asyncio.Server] = []
        self._connections = Connections()
        self.probe: Evidence | None = None  # While it is set, hooks go there and not to the spool.

    async def serve(self, port: socket.socket) -> str:
        """Serve HTTP on a listening socket, and return its address."""

        async def exchange_all(client: Peer) -> None:
            posts = plain_posts.Posts()
            while await self._exchange(client, posts):
                pass

        await self._accept(port, exchange_all)
        return f"http://127.0.0.1:{port.getsockname()[1]}"

    async def forward(self, port: socket.socket) -> None:
        egress, number = self._egress, port.getsockname()[1]
        assert egress is not None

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

    async def _exchange(self, client: Peer, posts: plain_posts.Posts) -> bool:
        """Serve one request, and say whether another may follow."""
        if not client.http.trailing_data[0]:
            data = await client.reader.read(READ_BYTES)
            post, length, start = posts.read(data)
            fits = len(start) <= length <= hook_bodies.MAX_BODY_BYTES
            if post and fits and post.target in self._own_routes:  # h11 would triple the time.
                return await self._exchange_plainly(client, post, Rest(client, start, length))
            client.http.receive_data(data)
        if not isinstance(request := await client.next_event(), h11.Request):
            return False
        try:
            await self._route(client, request)
        except ShepherdError as error:
            await client.respond(*self._refuse(request.target, error))
            await _pause_after(error)
        if client.http.their_state is h11.SEND_BODY:
            await discard(pieces_of(client))
        return client.start_next()

    async def _exchange_plainly(
        self, client: Peer, post: plain_posts.PlainPost, body: Rest
    ) -> bool:
        try:
            answer = await self._serve_own(client, post.target, post.headers, body)
            client.writer.write(plain_posts.response(*answer))
        except ShepherdError as error:
            client.writer.write(plain_posts.response(*self._refuse(post.target, error)))
            await _pause_after(error)
        await client.writer.drain()
        if body.left:
            await discard(body)
        return not body.left

    async def _route(self, client: Peer, request: h11.Request) -> None:
        if request.target in self._own_routes:
            headers = dict(request.headers)
            if int(headers.get(b"content-length", 0)) > hook_bodies.MAX_BODY_BYTES:
                raise TooLarge(hook_bodies.TOO_LARGE)
            if request.method == b"POST":
                await client.respond(
                    *await self._serve_own(client, request.target, headers, pieces_of(client))
                )
            else:  # An MCP client asks for a stream, and takes this as no.
                self._admit(headers)
                await client.respond(405, b"")
        elif self._model and is_model_route(request.method, request.target):
            with self._connections.used(client, "model calls"):
                await self._model.serve(client, request)
        elif self._egress and not request.target.startswith(b"/"):
            with self._connections.used(client, "connections to the web"):
                await self._egress.serve(client, request)
        else:
            raise NotFound("This port takes only its own agent's hooks and model calls.")

    async def _serve_own(
        self, client: Peer, target: bytes, headers: dict[bytes, bytes], pieces: AsyncIterator[bytes]
    ) -> tuple[int, bytes]:
        self._admit(headers)
        route = self._own_routes[target]
        with self._connections.used(client, "hooks"):
            async with self._admission.body(pieces) as body:
                if route == "hooks":
                    return 200, await self._take(client, body)
                hook_bodies.check_count(body)
                if route == "mcp" and self._gate:
                    reply = await self._gate.serve_mcp(redact(body))
                    return (200, reply) if reply else (202, b"")
                self._take_status_line(redact(body))
                return 200, b"{}"

    def _refuse(self, target: bytes, error: ShepherdError) -> tuple[int, bytes]:
        """A failed hook lets its tool run, so one that is past a limit must deny it instead."""
        is_past_limit = self._own_routes.get(target) == "hooks" and error.status in (413, 429)
        if is_past_limit and self._gate and (denial := self._gate.refusal({})):
            return 200, denial
        detail = {"detail": error.detail} if error.detail else {}
        return error.status, msgspec.json.encode({"error": error.message, **detail})

    def _admit(self, headers: dict[bytes, bytes]) -> None:
        expected = f"Bearer {self._spec.token}".encode()
        signed = hmac.compare_digest(headers.get(b"authorization", b""), expected)
        if b"origin" in headers or (self._spec.hooks_need_token and not signed):
            if self.probe:
                self.probe.hook_without_token = True
            raise Unauthorized("Send this session's token, from outside a browser.")

    def _take_status_line(self, body: bytes) -> None:
        """It comes several times a turn, so pass it on only when the limits in it change."""
        with suppress(ValueError, RecursionError):
            limits = msgspec.json.decode(body, type=_StatusLine).rate_limits
            if limits and limits != self._reported_limits:
                self._reported_limits = limits
                self._spool.append(Kind.STATUS_LINE, body)

    async def _take(self, client: Peer, sent: bytes) -> bytes:
        hook, body = hook_bodies.parse(sent, skim=True)
        if self.probe:
            self.probe.record(hook.get("hook_event_name"))
            return _NO_DECISION
        body = redact(body)
        self._admission.count_subagents(hook)
        event, hidden = hook.get("hook_event_name"), bool(hook.get("agent_id"))
        if event != hook_bodies.HELD_EVENT or (hidden and self._spec.attended):
            self._spool.append(Kind.HOOK, body)
            if event == hook_bodies.GATED_EVENT and self._gate:
                # What is left of a skimmed command is still too long to count as harmless.
                return self._gate.refusal(hook) or _NO_DECISION
            return _NO_DECISION
        del hook
        number, response = self._holds.open(body, hidden=hidden)
        try:
            return await client.unless_it_leaves(asyncio.shield(response))
        finally:
            self._holds.drop(number)


async def _pause_after(error: ShepherdError) -> None:
    if isinstance(error, TooMany):
        await asyncio.sleep(PAUSE_AFTER_REFUSAL_S)
