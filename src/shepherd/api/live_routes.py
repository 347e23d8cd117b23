"""The event stream over a WebSocket."""

from fastapi import APIRouter, WebSocket

from shepherd.api.context import TheCore
from shepherd.api.sockets import next_frame, query_number, until_one_ends

router = APIRouter()


@router.websocket("/events")
async def events(core: TheCore, socket: WebSocket) -> None:
    after = query_number(socket, "after", core.stream.committed)

    async def speak() -> None:
        async for frame in core.stream.follow(after):
            await socket.send_text(frame.decode())

    async def listen() -> None:
        while True:
            await next_frame(socket)

    await socket.accept()
    await until_one_ends(speak(), listen())
