"""Serves the WebSockets of jobs on nodes, and passes other requests to the wrapped app."""

import asyncio
import logging
import re
from contextlib import suppress

import msgspec
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from shepherd.cluster import node_wire
from shepherd.cluster.node_link import NodeLink
from shepherd.domain.errors import Forbidden, NotFound, OutOfReach, ShepherdError, Unauthorized
from shepherd.server.context import error_body
from shepherd.server.sockets import close, next_frame, until_one_ends
from shepherd.server.wiring import Services
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)

_ROUTE = re.compile(r"/api/sessions/([^/]+)/node")
_HEARTBEAT_S = 10
_HELLO_TIMEOUT_S = 30


class NodeSocket:
    def __init__(self, services: Services, app: ASGIApp, ingress_port: int) -> None:
        self._services, self._app, self._ingress_port = services, app, ingress_port

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["scheme"] in ("https", "wss"):  # Only the nodes' listener has TLS.
            scope["server"] = scope["server"][0], self._ingress_port
        on_ingress, is_socket = scope["server"][1] == self._ingress_port, scope["type"] != "http"
        if on_ingress and not is_socket and scope["path"] == "/":
            # `shepherd doctor` compares a node's clock with this header.
            nothing = NotFound("not found", "The ingress serves only agents. Use the API's port.")
            clock = {node_wire.CLOCK_HEADER: str(now_ms())}
            await JSONResponse(error_body(nothing), nothing.status, clock)(scope, receive, send)
        elif on_ingress and is_socket and (found := _ROUTE.fullmatch(scope["path"])):
            with suppress(WebSocketDisconnect, TimeoutError, ValueError, RecursionError):
                await self._serve(found[1], WebSocket(scope, receive, send))
        else:
            await self._app(scope, receive, send)

    async def _serve(self, session_id: str, socket: WebSocket) -> None:
        runs, session = self._services.remote_runs, self._services.registry.sessions.get(session_id)
        key = socket.headers.get("authorization", "").removeprefix("Bearer ")
        placement = runs.placement_for(session, key) if session else None
        if session is None or placement is None or "origin" in socket.headers:
            refusal = Unauthorized("Only the session's own job has this key.")
            await socket.send_denial_response(JSONResponse(error_body(refusal), refusal.status))
            return
        await socket.accept()
        first = await asyncio.wait_for(next_frame(socket), _HELLO_TIMEOUT_S)
        hello = msgspec.msgpack.decode(_as_bytes(first), type=node_wire.Hello)

        async def send(frame: bytes) -> None:
            try:
                await socket.send_bytes(frame)
            except (WebSocketDisconnect, RuntimeError):
                raise OutOfReach(hello.node) from None

        async def listen() -> None:
            while True:
                async with asyncio.timeout(3 * heartbeat_s):
                    frame = await next_frame(socket)
                link.receive(_as_bytes(frame))

        heartbeat_s = min(self._services.settings.nomad_lost_after_s / 4, _HEARTBEAT_S)
        link = NodeLink(hello, send)
        try:
            async with runs.linked(session, placement, link):
                await link.send(node_wire.Welcome(heartbeat_s))
                await until_one_ends(
                    listen(), runs.serve(session, placement.run, link), link.closed.wait()
                )
        except Forbidden as error:
            await close(socket, node_wire.REFUSED, str(error))
        except ShepherdError as error:
            log.debug("The link to a job of session %s has ended: %s", session.id, error)
        else:
            await close(socket)


def _as_bytes(frame: bytes | str) -> bytes:
    return frame if isinstance(frame, bytes) else b""
