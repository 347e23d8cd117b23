"""An agent's terminal over a WebSocket."""

import re

from fastapi import APIRouter, WebSocket

from shepherd.api.context import TheCore
from shepherd.api.sockets import close, next_frame, query_number, until_one_ends
from shepherd.tools.terminal import ViewerFellBehind

router = APIRouter()

SESSION_ENDED = 4001
FELL_BEHIND = 4002
_RESIZE = re.compile(r"\x00resize:(\d{1,6}):(\d{1,6})\n?")


@router.websocket("/pty/{id}")
async def terminal(core: TheCore, socket: WebSocket, id: str) -> None:
    session = core.supervisor.get(id)
    cols, rows = query_number(socket, "cols", 0), query_number(socket, "rows", 0)
    passive = bool(query_number(socket, "passive", 0))
    await socket.accept()
    if session.state.ended or not session.on_host or session.workspace is None:
        await close(socket, SESSION_ENDED, "The session has no running terminal.")
        return
    view = core.host.open_terminal(session, cols, rows, passive=passive)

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
