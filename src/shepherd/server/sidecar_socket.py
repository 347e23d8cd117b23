"""The server's end of a sidecar's link."""

import asyncio
import time
from collections import defaultdict, deque
from contextlib import suppress
from io import BytesIO
from itertools import islice

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.server.sockets import close, next_frame, until_one_ends
from shepherd.server.wiring import Services
from shepherd.sessions.status.links import Orders
from shepherd.sidecar import wire
from shepherd.system.batching import BatchWindow
from shepherd.system.clock import now_ms

_RECORDS_PER_BATCH = 25
_SLOW_BATCH_S = 0.001
# In a busy fleet, events that arrive within this time share a commit and a write to each viewer.
_BUSY_FRAMES_PER_S, _BATCH_WINDOW_S = 100, 0.015
_HELLO_TIMEOUT_S = 30
_MAX_AWAITING_HELLO = 2
# A sidecar sends a backlog in full frames of old records. A short frame or a silence ends it.
_FULL_FRAME_BYTES = 128 * 1024
_OLD_AFTER_MS = 5_000
_BACKLOG_ENDS_AFTER_S = 1


class SidecarSocket:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._window = BatchWindow(_BUSY_FRAMES_PER_S, _BATCH_WINDOW_S)
        self._awaiting_hello: defaultdict[str, deque[asyncio.Timeout]] = defaultdict(deque)

    async def serve(self, session: SessionRecord, socket: WebSocket) -> None:
        services = self._services
        await socket.accept()
        try:
            hello = await self._hello(session, socket)
        except (TimeoutError, ValueError, RecursionError, WebSocketDisconnect):
            return
        if services.ingest.authenticates_sidecar(session, hello):
            with (
                suppress(ShepherdError, WebSocketDisconnect),
                services.links.connected(session.id) as orders,
            ):
                await until_one_ends(
                    self._receive_records(session, hello, socket, orders),
                    _send_orders(socket, orders),
                )
            await close(socket)

    async def _hello(self, session: SessionRecord, socket: WebSocket) -> wire.Hello:
        """Wait for the first message, which proves that the peer is the sidecar.

        The agent's own token can also open sockets, and each takes memory. So only a few may wait
        at once, and a new one closes the oldest.
        """
        waiting = self._awaiting_hello[session.id]
        async with asyncio.timeout(_HELLO_TIMEOUT_S) as deadline:
            waiting.append(deadline)
            if len(waiting) > _MAX_AWAITING_HELLO and not (oldest := waiting.popleft()).expired():
                oldest.reschedule(0)
            try:
                return msgspec.json.decode(await next_frame(socket), type=wire.Hello)
            finally:
                with suppress(ValueError):
                    waiting.remove(deadline)
                if not waiting:
                    self._awaiting_hello.pop(session.id, None)

    async def _receive_records(
        self, session: SessionRecord, hello: wire.Hello, socket: WebSocket, orders: Orders
    ) -> None:
        """Store records in small batches with pauses, so that a backlog delays no other agent."""
        services, has_backlog, waited_until = self._services, False, 0.0

        async def acknowledge() -> None:
            stored = wire.Stored(session.spooled)
            await services.db.committed()
            orders.put_nowait(stored)

        # If the server is reading the spool file, let it finish. That is faster than the socket.
        await services.registry.until(session, lambda: not session.state.catching_up, None)
        services.ingest.hello(session, hello)
        await acknowledge()
        try:
            while session.run == hello.run:
                try:
                    async with asyncio.timeout(_BACKLOG_ENDS_AFTER_S if has_backlog else None):
                        frame = await next_frame(socket)
                except TimeoutError:
                    frame = b""
                is_full = len(frame) >= _FULL_FRAME_BYTES
                # Frames that have queued up behind one that waited must not wait again.
                if not is_full and time.monotonic() - waited_until > _BATCH_WINDOW_S:
                    await self._window.wait()
                    waited_until = time.monotonic()
                data = BytesIO(frame if isinstance(frame, bytes) else b"")
                records = wire.read_records(data, MAX_BODY_BYTES)
                while (
                    batch := list(islice(records, _RECORDS_PER_BATCH))
                ) and session.run == hello.run:
                    is_old = batch[0].at < now_ms() - _OLD_AFTER_MS
                    if is_full and is_old and batch[-1].seq > session.spooled:
                        services.ingest.set_catching_up(session, True)
                        has_backlog = True
                    began = time.thread_time()
                    services.ingest.records(session, batch)
                    took_s = time.thread_time() - began
                    await acknowledge()
                    if took_s > _SLOW_BATCH_S:
                        await asyncio.sleep(2 * took_s)
                if has_backlog and not is_full:
                    services.ingest.set_catching_up(session, has_backlog := False)
                del frame, data, records  # They may be large, and the next may be hours away.
        finally:
            if has_backlog:
                services.ingest.set_catching_up(session, False)


async def _send_orders(socket: WebSocket, orders: Orders) -> None:
    while order := await orders.get():
        await socket.send_text(msgspec.json.encode(order).decode())
