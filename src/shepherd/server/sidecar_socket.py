"""The server's end of a sidecar's link."""

import asyncio
import time
from collections import defaultdict, deque
from contextlib import suppress
from io import BytesIO
from itertools import islice

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude.hooks import MAX_BODY_BYTES
from shepherd.server.crowd import Crowd
from shepherd.server.sockets import close, next_frame, until_one_ends
from shepherd.server.wiring import Services
from shepherd.sessions.status.links import Orders
from shepherd.sidecar import wire
from shepherd.system.clock import now_ms

_RECORDS_PER_TURN = 25
_LONG_TURN_S = 0.001
_HELLO_WITHIN_S = 30
_MAX_UNPROVEN = 2
_CONFIRM_WITHIN_S = 10  # In a crowd, a plain hook is confirmed along with later ones.
# A sidecar sends a backlog in full frames of old records. A short frame or a silence ends it.
_FULL_FRAME_BYTES = 128 * 1024
_OLD_AFTER_MS = 5_000
_BACKLOG_ENDS_AFTER_S = 1


class SidecarSocket:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._unproven: defaultdict[str, deque[asyncio.Timeout]] = defaultdict(deque)
        self._crowd = Crowd()

    async def serve(self, session: SessionRecord, socket: WebSocket) -> None:
        services = self._services
        await socket.accept()
        try:
            hello = await self._hello(session, socket)
        except (TimeoutError, ValueError, RecursionError, WebSocketDisconnect):
            return
        if services.ingest.is_its_sidecar(session, hello):
            with (
                suppress(ShepherdError, WebSocketDisconnect),
                services.links.connected(session.id) as orders,
                self._crowd.joined(),
            ):
                await until_one_ends(
                    self._listen(session, hello, socket, orders), _speak(socket, orders)
                )
            await close(socket)

    async def _hello(self, session: SessionRecord, socket: WebSocket) -> wire.Hello:
        """The agent's token opens a socket too, and each may fill memory. So the oldest goes."""
        waiting = self._unproven[session.id]
        async with asyncio.timeout(_HELLO_WITHIN_S) as deadline:
            waiting.append(deadline)
            if len(waiting) > _MAX_UNPROVEN and not (oldest := waiting.popleft()).expired():
                oldest.reschedule(0)
            try:
                return msgspec.json.decode(await next_frame(socket), type=wire.Hello)
            finally:
                with suppress(ValueError):
                    waiting.remove(deadline)
                if not waiting:
                    self._unproven.pop(session.id, None)

    async def _listen(
        self, session: SessionRecord, hello: wire.Hello, socket: WebSocket, orders: Orders
    ) -> None:
        """Take a backlog in turns, with a pause after each, so that no other agent waits for it."""
        services, loop = self._services, asyncio.get_running_loop()
        later: asyncio.TimerHandle | None = None
        has_backlog = False

        def acknowledge_late() -> None:
            nonlocal later
            later, stored = None, wire.Stored(session.spooled)
            if session.run == hello.run:
                services.db.when_committed(
                    lambda failure: None if failure else orders.put_nowait(stored)
                )

        async def acknowledge() -> None:
            stored = wire.Stored(session.spooled)
            await services.db.committed()
            orders.put_nowait(stored)

        # Its spool file is being read, which is faster than having all of it sent.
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
                if is_crowded := self._crowd.has_gathered:
                    await self._crowd.next_round()
                data = BytesIO(frame if isinstance(frame, bytes) else b"")
                records = wire.read_records(data, MAX_BODY_BYTES)
                while (
                    turn := list(islice(records, _RECORDS_PER_TURN))
                ) and session.run == hello.run:
                    is_old = turn[0].at < now_ms() - _OLD_AFTER_MS
                    if is_full and is_old and turn[-1].seq > session.spooled:
                        services.ingest.set_catching_up(session, True)
                        has_backlog = True
                    began = time.thread_time()
                    services.ingest.records(session, turn)
                    took_s = time.thread_time() - began
                    if is_crowded and len(turn) == 1 and turn[0].kind == wire.Kind.HOOK:
                        later = later or loop.call_later(_CONFIRM_WITHIN_S, acknowledge_late)
                        await (
                            services.db.committed()
                        )  # After a failure, the next would leave a gap.
                    else:
                        await acknowledge()
                    if took_s > _LONG_TURN_S:
                        await asyncio.sleep(2 * took_s)
                if has_backlog and not is_full:
                    services.ingest.set_catching_up(session, has_backlog := False)
                del frame, data, records  # They may be large, and the next may be hours away.
        finally:
            if later:
                later.cancel()
            if has_backlog:
                services.ingest.set_catching_up(session, False)


async def _speak(socket: WebSocket, orders: Orders) -> None:
    while order := await orders.get():
        await socket.send_text(msgspec.json.encode(order).decode())
