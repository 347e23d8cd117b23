"""Takes hooks straight off their connection. Going through ASGI would cost as much as storing one.

At the first request that is anything else, or that the gate would not admit, the connection goes
to uvicorn for good. The gate serves the same route there.
"""

import asyncio
import re
from typing import Any, cast

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from shepherd.api.context import error_body
from shepherd.api.gate import STORED, Gate, Sender
from shepherd.domain.errors import ShepherdError
from shepherd.sidecar import plain_posts
from shepherd.store.database import Database

_ROUTE = re.compile(rb"/api/sessions/([^/]+)/hooks")
_MAX_BODY_BYTES = 64 * 1024  # The gate keeps count of the memory that larger ones take.
_STORED = plain_posts.response(202, STORED)


class HookLane(asyncio.Protocol):
    def __init__(self, gate: Gate, db: Database, **for_uvicorn: Any) -> None:
        self._gate, self._db, self._for_uvicorn = gate, db, for_uvicorn
        self._open: set[object] = for_uvicorn["server_state"].connections
        self._unread = b""
        self._post: plain_posts.PlainPost | None = None
        self._sender: Sender | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open.discard(self)

    def shutdown(self) -> None:
        self._db.when_committed(lambda _: self._transport.close())

    def pause_writing(self) -> None:
        self._transport.abort()  # It posts and never reads the answers.

    def data_received(self, data: bytes) -> None:
        data, self._unread = self._unread + data, b""
        head, is_whole, body = data.partition(plain_posts.END_OF_HEAD)
        post, length = (is_whole and plain_posts.read_head(head)) or (None, 0)
        sender = self._admit(post) if post and len(body) <= length <= _MAX_BODY_BYTES else None
        if sender is None:
            self._hand_over(data)
        elif len(body) < length:
            self._unread = data
        else:
            try:
                self._gate.take_hook(sender, body)
            except ShepherdError as error:
                refusal = error
                self._db.when_committed(lambda _: self._answer(refusal))  # After earlier answers.
            else:
                self._db.when_committed(self._answer)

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

    def _hand_over(self, data: bytes) -> None:
        self._open.discard(self)
        protocol = HttpToolsProtocol(**self._for_uvicorn)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(data)
