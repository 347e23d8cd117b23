"""The event stream as an iterator that reconnects and replays by itself."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from shepherd.client.errors import ApiError, ServerUnreachable
from shepherd.domain.responses import Frame

_RETRY_S = 0.25


class EventStream:
    """``seq`` is the last frame seen. After a `resync` frame, fetch the state afresh."""

    def __init__(self, locate: Callable[[], tuple[str, dict[str, str]]], after: int) -> None:
        self._locate = locate
        self._open = ExitStack()
        self._socket: ClientConnection | None = None
        self.seq = after
        # Called once for each outage, if it begins while `next` waits with no time limit.
        self.on_outage: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        return self.next()

    def close(self) -> None:
        self._open.close()
        self._socket = None

    def next(self, timeout_s: float | None = None) -> Frame:
        """Return the next frame. Raises TimeoutError, after which it can be called again."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        is_reported = deadline is not None
        while True:
            if socket := self._socket or self._connect():
                try:
                    frame: Frame = json.loads(socket.recv(_left(deadline)))
                except WebSocketException:
                    self.close()
                else:
                    self.seq = frame["seq"]
                    return frame
            elif not is_reported:
                self.on_outage()
                is_reported = True
            if _left(deadline) == 0:
                raise TimeoutError
            time.sleep(_RETRY_S)

    def next_about(self, session_id: str, deadline: float | None) -> Frame:
        """Skip to a frame that may have changed one session, by a `time.monotonic` deadline."""
        while _left(deadline) != 0:
            frame = self.next(_left(deadline))
            data = frame["data"]  # It is a list in a frame such as `collisions:update`.
            is_about = isinstance(data, dict) and data.get("id") == session_id
            if is_about or frame["event"] == "resync":
                return frame
        raise TimeoutError

    def _connect(self) -> ClientConnection | None:
        with suppress(ServerUnreachable, OSError, WebSocketException):
            url, headers = self._locate()
            try:
                socket = connect(
                    f"ws{url.removeprefix('http')}/events?after={self.seq}",
                    additional_headers=headers,
                    max_size=None,
                    close_timeout=1,
                    **socket_options(url),
                )
                self._socket = self._open.enter_context(socket)
            except InvalidStatus as refusal:
                if refusal.response.status_code < 500:
                    raise ApiError(
                        refusal.response.status_code, bytes(refusal.response.body)
                    ) from None
        return self._socket


def socket_options(url: str) -> dict[str, Any]:
    """Return the arguments that make a WebSocket take the same route as a call to this server."""
    if not url.startswith("https:"):
        return {"proxy": None}  # A proxy would see the token.
    from shepherd.system import http_transports

    proxy, tls = http_transports.proxy_for(url), http_transports.tls_context()
    options = {"ssl": tls, "proxy": proxy.url if proxy else None}
    return options | ({"proxy_ssl": tls} if proxy and proxy.scheme == "https" else {})


def _left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - time.monotonic(), 0)
