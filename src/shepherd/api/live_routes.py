"""The event stream and the terminals."""

import re

from fastapi import APIRouter, WebSocket

from shepherd.api.context import TheCore
from shepherd.api.sockets import close, next_frame, until_one_ends
from shepherd.domain.errors import BadInput
from shepherd.tools.terminal import ViewerFellBehind

router = APIRouter()

SESSION_ENDED = 4001
FELL_BEHIND = 4002
_RESIZE = re.compile(r"\x00resize:(\d{1,6}):(\d{1,6})\n?")


@router.websocket("/events")
async def events(core: TheCore, socket: WebSocket) -> None:
    after = _number(socket, "after", core.stream.committed)

    async def speak() -> None:
        async for frame in core.stream.follow(after):
            await socket.send_text(frame.decode())

    async def listen() -> None:
        while True:
            await next_frame(socket)

    await socket.accept()
    await until_one_ends(speak(), listen())


@router.websocket("/pty/{id}")
async def terminal(core: TheCore, socket: WebSocket, id: str) -> None:
    session = core.supervisor.get(id)
    cols, rows = _number(socket, "cols", 0), _number(socket, "rows", 0)
    await socket.accept()
    if session.state.ended or not session.on_host or session.workspace is None:
        await close(socket, SESSION_ENDED, "The session has no running terminal.")
        return
    view = core.host.open_terminal(session, cols, rows)

    async def speak() -> None:
        while data := await view.read():
            await socket.send_bytes(data)

    async def listen() -> None:
        while True:
            frame = await next_frame(socket)
            if isinstance(frame, bytes):
                await view.write(frame)
            elif size := _RESIZE.fullmatch(frame):
                view.resize(int(size[1]), int(size[2]))
            elif not frame.startswith("\x00resize:"):
                await view.write(frame.encode())

    async def ended(timeout_s: float | None = None) -> None:
        await core.supervisor.until(session, lambda: session.state.ended, timeout_s)

    try:
        await until_one_ends(speak(), listen(), ended(), view.fell_behind())
    except ViewerFellBehind:
        await close(socket, FELL_BEHIND, "Output was not read in time. Connect again.")
        return
    finally:
        await view.close()
    await ended(timeout_s=3)  # A pane that vanishes takes its viewers before polling notices.
    await close(socket, SESSION_ENDED if session.state.ended else 1000)


def _number(socket: WebSocket, name: str, default: int) -> int:
    value = socket.query_params.get(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,15}", value):
        raise BadInput(f"`{name}` must be a whole number, 0 or more.")
    return int(value)
