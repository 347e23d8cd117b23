"""Authenticates every request before a route sees it, and serves the hooks route itself."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import FastAPI
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from shepherd.auth.access import (
    SOCKET_PROTOCOL,
    Access,
    Headers,
    bearer,
    cookie_name,
    device_credentials,
)
from shepherd.domain.body_limits import check_value_count
from shepherd.domain.errors import NotFound, SessionNotFound, ShepherdError
from shepherd.domain.rate_limiter import PAUSE_AFTER_REFUSAL_S, RateLimiter, TooMany
from shepherd.domain.tokens import redact
from shepherd.server import dashboard
from shepherd.server.context import error_body
from shepherd.server.idempotency_middleware import IdempotencyMiddleware
from shepherd.server.request_body import BodyReader, replay
from shepherd.server.sidecar_socket import SidecarSocket
from shepherd.server.sockets import until_one_ends
from shepherd.server.token_gate import TokenGate
from shepherd.server.wiring import Services
from shepherd.system.clock import now_ms

_STORED = b'{"ok":true}'
_INTERRUPTED = (
    "The server stopped in the middle of that. See whether it took effect, then try again."
)
# The routes that accept a session's own token. A GET of `mcp` gets the 405 that clients expect.
_AGENT_ROUTE = re.compile(
    r"/api/sessions/([^/]+)/"
    r"(hooks POST|link WS|mcp (?:POST|GET)|queue (?:GET|PUT)|queue/steps/[^/]+ POST)"
)
_NOT_A_PAGE = re.compile(r"/(api|events|metrics|pty)(/|$)")
_OPEN_ROUTES = {("GET", "/api/health"), ("POST", "/api/sign-in")}
_SIGNED_OUT = 4401


class AuthMiddleware:
    def __init__(self, services: Services, api: FastAPI, ingress_port: int) -> None:
        self._services, self._api, self._ingress_port = services, api, ingress_port
        settings = services.settings
        hosts = [*settings.allowed_hosts, *filter(None, [settings.public_url])]
        self._access = Access(services.operator_token, hosts, settings.host)
        self._dashboard = dashboard.create_dashboard(settings)
        self._cookie_name = cookie_name(services.home)
        self._links, self._bodies = SidecarSocket(services), BodyReader()
        self._idempotent_api = IdempotencyMiddleware(services, api)
        self._rate_limiters: defaultdict[str, RateLimiter] = defaultdict(RateLimiter)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._route(scope, receive, send)
        except ShepherdError as error:
            pause_s = PAUSE_AFTER_REFUSAL_S if isinstance(error, TooMany) else 0
            body = msgspec.json.encode(error_body(error))
            await _respond(scope, send, error.status, body, pause_s)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # The server's graceful shutdown has timed out.
            with suppress(RuntimeError):  # The response had already started.
                await _respond(scope, send, 503, msgspec.json.encode({"error": _INTERRUPTED}))

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: Headers = dict(scope["headers"])
        method, port = scope.get("method", "WS"), scope["server"][1]
        self._access.check_host_and_origin(headers)
        if found := _AGENT_ROUTE.fullmatch(f"{scope['path']} {method}"):
            await self._serve_agent(found[1], found[2], scope, receive, send)
            return
        if port == self._ingress_port:
            raise NotFound("not found", "The ingress serves only agents. Use the API's port.")
        if method in ("GET", "HEAD") and not _NOT_A_PAGE.match(scope["path"]):
            await self._dashboard(scope, receive, send)
            return
        is_open = (method, scope["path"]) in _OPEN_ROUTES
        gate = self._authorise(scope, is_open=is_open)
        if method in ("POST", "PUT", "PATCH"):
            body = await self._bodies.read(headers, receive, "anonymous" if is_open else None)
            is_image = scope["path"].endswith("/images")
            if not is_image:
                check_value_count(body)
            self._authorise(scope, is_open=is_open)  # It may have ended while the body arrived.
            send = await gate.admit(b"" if is_image else body, send) if gate else send
            await self._idempotent_api.serve(scope, body, receive, send)
            return
        send = await gate.admit(b"", send) if gate else send
        if method == "WS":
            serving = self._api(scope, receive, _accepting_protocol(scope, send))
            await self._serve_until_revoked(scope, serving, send)
        else:
            await self._api(scope, receive, send)

    async def _serve_agent(
        self, session_id: str, route: str, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Serve a route that takes the session's token or, on the API's port, the operator's."""
        headers: Headers = dict(scope["headers"])
        session = self._services.registry.sessions.get(session_id)
        on_api = scope["server"][1] != self._ingress_port
        gate = self._identify(scope) if on_api else None
        has_token = on_api and self._access.is_operator(headers)
        is_operator = has_token or bool(gate or scope.get("device_id"))
        if gate:
            await gate.admit(b"", send)
        if not is_operator:
            self._access.require_session(headers, session)
        if session is None:
            raise SessionNotFound
        if route == "link WS":  # No rate limit, or an agent could lock its own sidecar out.
            serving = self._links.serve(session, WebSocket(scope, receive, send))
            await self._serve_until_revoked(scope, serving, send)
            return
        body = await self._bodies.read(headers, receive, None if is_operator else session_id)
        if not is_operator:
            self._rate_limiters[session_id].spend(time.monotonic(), len(body))
        elif not has_token:
            self._authorise(scope)  # It may have ended while the body arrived.
        if route == "hooks POST":
            ingest = self._services.ingest
            ingest.take(session, ingest.read(session, body, now_ms()), may_refuse=True)
            del body
            await self._services.db.committed()
            await _respond(scope, send, 202, _STORED)
            return
        check_value_count(body)
        scope["is_operator"] = is_operator
        await self._api(scope, replay(redact(body, self._services.operator_token), receive), send)

    def _authorise(self, scope: Scope, *, is_open: bool = False) -> TokenGate | None:
        """Raise Unauthorized unless the caller has a token or is a signed-in device."""
        if is_open:
            scope["device_id"] = self._device(dict(scope["headers"]))
            return None
        gate = self._identify(scope)
        if not (gate or scope["device_id"]):
            self._access.require_operator(dict(scope["headers"]))
        return gate

    def _identify(self, scope: Scope) -> TokenGate | None:
        """Note the caller's scoped token or device. With a token, return the gate for it."""
        headers: Headers = dict(scope["headers"])
        token = self._services.tokens.recognise(bearer(headers).decode("latin-1"))
        scope["scoped_token"], scope["device_id"] = token, None if token else self._device(headers)
        return TokenGate(self._services, self._api.routes, token, scope) if token else None

    def _device(self, headers: Headers) -> str | None:
        return self._services.devices.recognise(device_credentials(headers, self._cookie_name))

    async def _serve_until_revoked(
        self, scope: Scope, serving: Awaitable[None], send: Send
    ) -> None:
        token: Any = scope.get("scoped_token")
        device_id = scope.get("device_id")
        if not (token or device_id):
            await serving
            return
        revocation = self._services.devices.revocation(device_id) if device_id else None

        async def close_on_revocation() -> None:
            await (revocation.wait() if revocation else self._services.tokens.until_ended(token))
            await send({"type": "websocket.close", "code": _SIGNED_OUT, "reason": "Signed out."})

        await until_one_ends(serving, close_on_revocation())


def _accepting_protocol(scope: Scope, send: Send) -> Send:
    """A browser drops a socket on which the server accepts none of the subprotocols it offered."""

    async def send_with_protocol(message: Message) -> None:
        if message["type"] == "websocket.accept":
            message = {**message, "subprotocol": SOCKET_PROTOCOL}
        await send(message)

    return send_with_protocol if SOCKET_PROTOCOL in scope["subprotocols"] else send


async def _respond(scope: Scope, send: Send, status: int, body: bytes, pause_s: float = 0) -> None:
    """Send a JSON response at once. The next request on the connection waits ``pause_s``."""
    prefix = "websocket." if scope["type"] == "websocket" else ""
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": f"{prefix}http.response.start", "status": status, "headers": headers})
    if pause_s:
        await send({"type": f"{prefix}http.response.body", "body": body, "more_body": True})
        await asyncio.sleep(pause_s)
        body = b""
    await send({"type": f"{prefix}http.response.body", "body": body})
