"""An agent's terminal, or its session's shell, over a WebSocket."""

import re
from collections.abc import Awaitable
from contextlib import suppress

from fastapi import WebSocket

from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.hosts.protocol import Viewer
from shepherd.server.context import TheServices, new_router
from shepherd.server.sockets import close, next_frame, query_number, until_one_ends
from shepherd.server.wiring import Services
from shepherd.system.terminal import ViewerFellBehind

router = new_router()

SESSION_ENDED = 4001
FELL_BEHIND = 4002
TRY_LATER = 1013
_RESIZE = re.compile(r"\x00resize:(\d{1,6}):(\d{1,6})\n?")


@router.websocket("/pty/{id}")
async def terminal(services: TheServices, socket: WebSocket, id: str) -> None:
    session = services.registry.get(id)
    cols, rows = query_number(socket, "cols", 0), query_number(socket, "rows", 0)
    passive, hint = (bool(query_number(socket, name, 0)) for name in ("passive", "hint"))
    await socket.accept()
    if query_number(socket, "shell", 0):
        await _serve_shell(services, socket, session, cols, rows)
        return
    with suppress(ShepherdError, OSError):  # The session then says why it has ended.
        await services.sleep.wake(session)
    if session.state.ended or not session.on_host or session.workspace is None:
        await close(socket, SESSION_ENDED, "The session has no running terminal.")
        return
    host = services.hosts.of(session)
    try:
        if hint:
            await host.show_hint(session, shown=True)
        view = await host.open_terminal(session, cols, rows, passive=passive)
    except ToolFailed:
        await close(socket, TRY_LATER, "Its node is out of reach, or it has none yet.")
        return

    async def ended(timeout_s: float | None = None) -> None:
        await services.registry.until(session, lambda: session.state.ended, timeout_s)

    try:
        if not await _relay(socket, view, ended()):
            return
    finally:
        services.sleep.note_viewed(id)
        if hint:
            with suppress(ToolFailed):
                await host.show_hint(session, shown=False)
    await ended(timeout_s=3)  # A closed pane ends its viewers before polling notices.
    await close(socket, SESSION_ENDED if session.state.ended else 1000)


async def _serve_shell(
    services: Services, socket: WebSocket, session: SessionRecord, cols: int, rows: int
) -> None:
    try:
        view = await services.command_runner.open_shell(session, cols, rows)
    except ShepherdError:
        await close(socket, SESSION_ENDED, "The session has no running shell.")
        return
    if await _relay(socket, view):
        await close(socket, SESSION_ENDED, "The shell has ended, or you have detached from it.")


async def _relay(socket: WebSocket, view: Viewer, *ends: Awaitable[None]) -> bool:
    """Relay until either side ends, and close the viewer. Return whether the socket is open."""

    async def send_output() -> None:
        while data := await view.unread.take():
            await socket.send_bytes(data)

    async def receive_input() -> None:
        while True:
            frame = await next_frame(socket)
            if isinstance(frame, bytes):
                await view.write(frame)
            elif size := _RESIZE.fullmatch(frame):
                await view.resize(int(size[1]), int(size[2]))
            elif not frame.startswith("\x00resize:"):
                await view.write(frame.encode())

    try:
        await until_one_ends(send_output(), receive_input(), view.unread.fell_behind(), *ends)
    except ViewerFellBehind:
        await close(socket, FELL_BEHIND, "Output was not read in time. Connect again.")
        return False
    finally:
        await view.close()
    return True
