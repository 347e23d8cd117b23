"""The server's end of a sidecar's link."""

from contextlib import suppress
from io import BytesIO

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from shepherd.api.sockets import close, next_frame, until_one_ends
from shepherd.claude.hooks import MAX_BODY_BYTES
from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.services.core import Core
from shepherd.services.links import Orders
from shepherd.sidecar import wire


async def serve_link(core: Core, session: SessionRecord, socket: WebSocket) -> None:
    async def listen(hello: wire.Hello, orders: Orders) -> None:
        core.ingest.hello(session, hello)
        while session.run == hello.run:
            stored = wire.Stored(session.spooled)
            await core.db.committed()
            orders.put_nowait(stored)
            frame = await next_frame(socket)
            if isinstance(frame, bytes) and session.run == hello.run:
                core.ingest.records(session, wire.read_records(BytesIO(frame), MAX_BODY_BYTES))

    async def speak(orders: Orders) -> None:
        while order := await orders.get():
            await socket.send_text(msgspec.json.encode(order).decode())

    await socket.accept()
    with suppress(ShepherdError, msgspec.DecodeError, WebSocketDisconnect):
        hello = msgspec.json.decode(await next_frame(socket), type=wire.Hello)
        if core.ingest.is_its_sidecar(session, hello):
            with core.links.connected(session.id) as orders:
                await until_one_ends(listen(hello, orders), speak(orders))
    await close(socket)
