"""Who may open one preview. A one-time code becomes a cookie, which counts for nothing else."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from shepherd.domain.tokens import token_hash
from shepherd.system.clock import now_ms

_CODE_LIFE_MS = 10 * 60_000
_MAX_KEPT = 200


class Visitor(NamedTuple):
    origin: str  # The preview's origin, as this browser reaches it.
    dashboard: str  # The origin that may show it in a frame.
    is_signed_out: Callable[[], bool]  # Whether the device that asked for the link is.


class SignIns:
    def __init__(self) -> None:
        self._codes: dict[str, tuple[Visitor, int]] = {}
        self._cookies: dict[str, tuple[Visitor, int]] = {}

    def new_code(self, visitor: Visitor) -> str:
        return _add(self._codes, visitor)

    def redeem(self, code: str) -> tuple[Visitor, str] | None:
        """Use up a code, and return its visitor with a new cookie."""
        visitor, made_at = self._codes.pop(token_hash(code), (None, 0))
        if visitor is None or visitor.is_signed_out() or now_ms() - made_at > _CODE_LIFE_MS:
            return None
        return visitor, _add(self._cookies, visitor)

    def visitor(self, cookie: str) -> Visitor | None:
        visitor, _ = self._cookies.get(token_hash(cookie), (None, 0))
        return None if visitor is None or visitor.is_signed_out() else visitor


def _add(known: dict[str, tuple[Visitor, int]], visitor: Visitor) -> str:
    secret = secrets.token_urlsafe(24)
    known[token_hash(secret)] = visitor, now_ms()
    if len(known) > _MAX_KEPT:
        del known[next(iter(known))]
    return secret
