"""Takes hooks straight off their connection. Going through ASGI would cost as much as storing one.

At the first request that is anything else, or that the gate would not admit, the connection goes
to uvicorn for good. The gate serves the same route there.
"""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from typing import Any, cast

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.rate_limiter import PAUSE_AFTER_REFUSAL_S, TooMany
from shepherd.providers.claude.hooks import Hook
from shepherd.server.auth_middleware import STORED, AuthMiddleware, Sender
from shepherd.server.context import error_body
from shepherd.sessions.status.ingest import Ingest
from shepherd.sidecar import plain_posts
from shepherd.store.database import Database
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)

_ROUTE = re.compile(rb"/api/sessions/([^/]+)/hooks")
_MAX_BODY_BYTES = 64 * 1024  # The gate keeps count of the memory that larger ones take.
_STORED = plain_posts.response(202, STORED)


class _Post(msgspec.Struct, gc=False):
    sender: Sender
    body: bytes
    answer: Callable[[ShepherdError | None], None]
    hook: Hook | None = None
    refusal: ShepherdError | None = None

    def refuse(self, error: Exception) -> None:
        if isinstance(error, ShepherdError):
            self.refusal = error.with_traceback(None)
        else:
            log.exception("Could not take in a hook of session %s", self.sender.session.id)
            self.refusal = StorageFailed(
                "Could not store that. Look in server.log in the state folder."
            )


class Lanes:
    """Makes the protocol of each connection, and takes their hooks in."""

    def __init__(self, gate: AuthMiddleware, ingest: Ingest, db: Database) -> None:
        self.gate, self._ingest, self._db = gate, ingest, db
        self._arrived: list[_Post] = []
        db.before_commit.insert(0, self._take_arrived)  # Late ones need no commit of their own.

    def __call__(self, **for_uvicorn: Any) -> asyncio.Protocol:
        return _Lane(self, for_uvicorn)

    def take(self, post: _Post) -> None:
        if not self._arrived:
            asyncio.get_running_loop().call_soon(self._take_arrived)
        self._arrived.append(post)

    def _take_arrived(self) -> None:
        """Each step is done for all before the next. That measures faster than one by one."""
        if not self._arrived:
            return
        arrived, self._arrived = self._arrived, []
        ingest, at, now_s = self._ingest, now_ms(), time.monotonic()
        for post in arrived:
            try:
                if post.sender.rate_limiter:
                    post.sender.rate_limiter.spend(now_s, len(post.body))
                post.hook = ingest.read(post.body, at)
            except Exception as error:  # The other agents' hooks must still be answered.
                post.refuse(error)
        for post in arrived:
            try:
                if post.hook:
                    ingest.take(post.sender.session, post.hook, may_refuse=True)
            except Exception as error:
                post.refuse(error)

        def answer_all(failure: ShepherdError | None) -> None:
            for post in arrived:
                post.answer(post.refusal or failure)

        self._db.when_committed(answer_all)


class _Lane(asyncio.Protocol):
    def __init__(self, lanes: Lanes, for_uvicorn: dict[str, Any]) -> None:
        self._lanes, self._gate, self._for_uvicorn = lanes, lanes.gate, for_uvicorn
        self._is_busy = False  # What comes before the answer waits for it.
        self._is_closing = False
        self._open: set[object] = for_uvicorn["server_state"].connections
        self._unread, self._posts = b"", plain_posts.Posts()
        self._post: plain_posts.PlainPost | None = None
        self._sender: Sender | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open.discard(self)

    def shutdown(self) -> None:
        self._is_closing = True
        if not self._is_busy:
            self._transport.close()

    def pause_writing(self) -> None:
        self._transport.abort()  # It posts and never reads the answers.

    def data_received(self, data: bytes) -> None:
        data, self._unread = self._unread + data, b""
        if self._is_busy:
            self._unread = data
            self._transport.pause_reading()
            return
        post, length, body = self._posts.read(data)
        sender = self._admit(post) if post and len(body) <= length <= _MAX_BODY_BYTES else None
        if sender is None:
            self._hand_over(data)
        elif len(body) < length:
            self._unread = data
        else:
            self._is_busy = True
            self._lanes.take(_Post(sender, body, self._answer))

    def _admit(self, post: plain_posts.PlainPost) -> Sender | None:
        if post is self._post and self._sender and self._gate.still_admits(self._sender):
            return self._sender
        self._post, self._sender = post, None
        if route := _ROUTE.fullmatch(post.target):
            port = self._transport.get_extra_info("sockname")[1]
            try:
                self._sender = self._gate.admit(route[1].decode(), post.headers, port)
            except ShepherdError:
                return None
        return self._sender

    def _answer(self, error: ShepherdError | None) -> None:
        if self._transport.is_closing():
            return
        if error is None:
            self._transport.write(_STORED)
        else:
            body = msgspec.json.encode(error_body(error))
            self._transport.write(plain_posts.response(error.status, body))
            if isinstance(error, TooMany):
                asyncio.get_running_loop().call_later(PAUSE_AFTER_REFUSAL_S, self._go_on)
                return
        self._go_on()

    def _go_on(self) -> None:
        self._is_busy = False
        if self._is_closing:
            self._transport.close()
        elif self._unread and not self._transport.is_closing():
            self._transport.resume_reading()
            self.data_received(b"")

    def _hand_over(self, data: bytes) -> None:
        self._open.discard(self)
        protocol = HttpToolsProtocol(**self._for_uvicorn)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(data)
