"""Reads a request's body, within the limits."""

from collections import Counter

from starlette.types import Message, Receive

from shepherd.auth.access import Headers
from shepherd.domain.errors import TooLarge
from shepherd.domain.rate_limiter import TooMany
from shepherd.providers.claude.hook_bodies import (
    MAX_BODY_BYTES,
    MAX_UNREAD_BYTES,
    TOO_LARGE,
    TOO_MUCH_AT_ONCE,
)


class ClientLeft(Exception):
    pass


class Bodies:
    def __init__(self) -> None:
        self._arriving: Counter[str] = Counter()

    async def read(self, headers: Headers, receive: Receive, sender: str | None) -> bytes:
        """``sender`` names whose share of the memory it takes. The operator has no share."""
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise TooLarge(TOO_LARGE)
        parts, size, key = [], 0, sender or ""
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientLeft
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                self._arriving[key] += len(parts[-1])
                if size > MAX_BODY_BYTES:
                    raise TooLarge(TOO_LARGE)
                if sender and self._arriving[key] > MAX_UNREAD_BYTES:
                    raise TooMany(TOO_MUCH_AT_ONCE)
                if not message.get("more_body"):
                    return b"".join(parts)
        finally:
            self._arriving[key] -= size
            parts.clear()  # A refusal's traceback would keep them.


def replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed
