"""Reads a request's body, within the limits."""

from collections import Counter

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from shepherd.auth.access import Headers
from shepherd.domain import body_limits
from shepherd.domain.errors import TooLarge
from shepherd.domain.rate_limiter import TooMany


class BodyReader:
    def __init__(self) -> None:
        self._in_flight_bytes: Counter[str] = Counter()

    async def read(self, headers: Headers, receive: Receive, sender: str | None) -> bytes:
        """Read a body that counts against ``sender``'s memory limit. None has no such limit."""
        if int(headers.get(b"content-length", 0)) > body_limits.MAX_BODY_BYTES:
            raise TooLarge(body_limits.TOO_LARGE)
        parts, size, key = [], 0, sender or ""
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientDisconnect
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                self._in_flight_bytes[key] += len(parts[-1])
                if size > body_limits.MAX_BODY_BYTES:
                    raise TooLarge(body_limits.TOO_LARGE)
                if sender and self._in_flight_bytes[key] > body_limits.MAX_IN_FLIGHT_BYTES:
                    raise TooMany(body_limits.TOO_MUCH_AT_ONCE)
                if not message.get("more_body"):
                    return b"".join(parts)
        finally:
            self._in_flight_bytes[key] -= size
            parts.clear()  # An exception's traceback would keep them in memory.


def replay(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that yields a body that has already been read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed
