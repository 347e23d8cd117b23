"""What the WebSocket routes share."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from shepherd.domain.errors import BadInput
from shepherd.system import waiting


async def until_one_ends(*awaitables: Awaitable[object]) -> None:
    """Run coroutines together. When one ends or the peer disconnects, cancel the others."""
    # uvicorn raises RuntimeError for a send that follows the peer's close.
    with suppress(WebSocketDisconnect, RuntimeError):
        await waiting.until_one_ends(*awaitables)


async def next_frame(socket: WebSocket) -> bytes | str:
    message = await socket.receive()
    if message["type"] != "websocket.receive":
        raise WebSocketDisconnect
    frame: bytes | str = message.get("bytes") or message.get("text") or b""
    return frame


async def close(socket: WebSocket, code: int = 1000, reason: str = "") -> None:
    """Send a close frame. Give up if the peer has gone or has stopped reading."""
    with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
        await asyncio.wait_for(socket.close(code, reason), 2)


def query_number(socket: WebSocket, name: str, default: int) -> int:
    value = socket.query_params.get(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,15}", value):
        raise BadInput(f"`{name}` must be a whole number, 0 or more.")
    return int(value)
