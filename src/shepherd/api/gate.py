"""The front door of both listeners. Every request is checked here before any route sees it."""

import re

import msgspec
from starlette.requests import cookie_parser
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from shepherd.api import dashboard
from shepherd.api.access import Access, Headers, cookie_name
from shepherd.api.context import error_body
from shepherd.api.link import serve_link
from shepherd.api.sockets import until_one_ends
from shepherd.claude.hooks import MAX_BODY_BYTES, TOO_LARGE
from shepherd.domain.errors import NotFound, SessionNotFound, ShepherdError, TooLarge
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact
from shepherd.services.core import Core
from shepherd.tools.clock import now_ms

# All that a session's own token opens. A GET of `mcp` gets the 405 that clients expect.
_AGENT_ROUTE = re.compile(
    r"/api/sessions/([^/]+)/"
    r"(hooks POST|link WS|mcp (?:POST|GET)|queue (?:GET|PUT)|queue/steps/[^/]+ POST)"
)
_NOT_A_PAGE = re.compile(r"/(api|events|metrics|pty)(/|$)")
_OPEN_ROUTES = {("GET", "/api/health"), ("POST", "/api/sign-in")}
_SIGNED_OUT = 4401


class Gate:
    def __init__(self, core: Core, api: ASGIApp, ingress_port: int) -> None:
        self._core, self._api, self._ingress_port = core, api, ingress_port
        settings = core.settings
        hosts = [*settings.allowed_hosts, *filter(None, [settings.public_url])]
        self._access = Access(core.operator_token, hosts, settings.host)
        self._cookie_name = cookie_name(core.home)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._route(scope, receive, send)
        except ShepherdError as error:
            await _respond(scope, send, error.status, msgspec.json.encode(error_body(error)))
        except _ClientLeft:
            pass

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: Headers = dict(scope["headers"])
        self._access.check_place(headers)
        method, on_ingress = scope.get("method", "WS"), scope["server"][1] == self._ingress_port
        if found := _AGENT_ROUTE.fullmatch(f"{scope['path']} {method}"):
            session = self._agent_session(found[1], headers, on_ingress=on_ingress)
            if method == "WS":
                await serve_link(self._core, session, WebSocket(scope, receive, send))
            elif found[2] == "hooks POST":
                # Bare ASGI, because a FastAPI route takes five times as long.
                self._core.ingest.hook(session, await _read_body(headers, receive), now_ms())
                await self._core.db.committed()
                await _respond(scope, send, 202, b'{"ok":true}')
            else:
                body = redact(await _read_body(headers, receive), self._core.operator_token)
                await self._api(scope, _replay(body, receive), send)
            return
        if on_ingress:
            raise NotFound("not found", "The ingress serves only agents. Use the API's port.")
        if method in ("GET", "HEAD") and not _NOT_A_PAGE.match(scope["path"]):
            await dashboard.respond(scope["path"], headers)(scope, receive, send)
            return
        device_id = scope["device_id"] = self._device(headers)
        if not device_id and (method, scope["path"]) not in _OPEN_ROUTES:
            self._access.require_operator(headers)
        if method in ("POST", "PUT", "PATCH"):
            receive = _replay(await _read_body(headers, receive), receive)
        if device_id and method == "WS":
            await self._serve_until_revoked(device_id, scope, receive, send)
        else:
            await self._api(scope, receive, send)

    def _device(self, headers: Headers) -> str | None:
        """Know a browser by its cookie, unless a page of another origin made it send that."""
        if headers.get(b"sec-fetch-site") in (b"same-site", b"cross-site"):
            return None
        token = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(self._cookie_name)
        return self._core.devices.recognise(token) if token else None

    async def _serve_until_revoked(
        self, device_id: str, scope: Scope, receive: Receive, send: Send
    ) -> None:
        revocation = self._core.devices.revocation(device_id)

        async def serve() -> None:
            await self._api(scope, receive, send)

        async def close_on_revocation() -> None:
            await revocation.wait()
            await send({"type": "websocket.close", "code": _SIGNED_OUT, "reason": "Signed out."})

        await until_one_ends(serve(), close_on_revocation())

    def _agent_session(
        self, session_id: str, headers: Headers, *, on_ingress: bool
    ) -> SessionRecord:
        session = self._core.supervisor.sessions.get(session_id)
        if on_ingress or not (self._access.is_operator(headers) or self._device(headers)):
            self._access.require_session(headers, session)
        if session is None:
            raise SessionNotFound
        return session


class _ClientLeft(Exception):
    pass


async def _read_body(headers: Headers, receive: Receive) -> bytes:
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise TooLarge(TOO_LARGE)
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise _ClientLeft
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if size > MAX_BODY_BYTES:
            raise TooLarge(TOO_LARGE)
        if not message.get("more_body"):
            return b"".join(parts)


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed


async def _respond(scope: Scope, send: Send, status: int, body: bytes) -> None:
    prefix = "websocket." if scope["type"] == "websocket" else ""
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": f"{prefix}http.response.start", "status": status, "headers": headers})
    await send({"type": f"{prefix}http.response.body", "body": body})
