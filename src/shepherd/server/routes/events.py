"""The event stream over a WebSocket."""

from contextlib import suppress

import msgspec
from fastapi import WebSocket

from shepherd.server.context import IsRestricted, TheServices, new_router
from shepherd.server.sockets import next_frame, query_number, until_one_ends
from shepherd.store.event_log import encode_frame

router = new_router()


class _Viewing(msgspec.Struct):
    viewing: str | None


@router.websocket("/events")
async def events(services: TheServices, socket: WebSocket, is_restricted: IsRestricted) -> None:
    sent = query_number(socket, "after", services.events.log.committed)

    async def send_frames() -> None:
        nonlocal sent
        async for seq, frame in services.events.log.follow(sent):
            await socket.send_text(frame.decode())
            sent = seq

    async def receive_frames() -> None:
        while True:
            frame = await next_frame(socket)
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                said = msgspec.json.decode(frame, type=_Viewing)
                if not is_restricted:  # It would silence notifications.
                    services.notifications.set_viewing(id(socket), said.viewing)
                    services.sleep.note_viewed(said.viewing or "")
                await socket.send_text(encode_frame(sent, "pong", None).decode())

    await socket.accept()
    try:
        await until_one_ends(send_frames(), receive_frames())
    finally:
        services.notifications.set_viewing(id(socket), None)
