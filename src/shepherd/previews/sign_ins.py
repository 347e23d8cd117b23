"""Who may open one preview. A one-time code becomes a cookie, which counts for nothing else."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from shepherd.domain.tokens import token_hash
from shepherd.system.clock import now_ms
from shepherd.system.proxies import is_loopback

_CODE_LIFE_MS = 10 * 60_000
_MAX_KEPT = 200


class Visitor(NamedTuple):
    origin: str  # The preview's origin, as this browser reaches it.
    dashboard: str  # The origin that may show it in a frame.
    is_signed_out: Callable[[], bool]  # Whether the device that asked for the link is.
    address: str = ""  # Where it signed in from. Its cookie counts from nowhere else.
    is_cross_site_frame: bool = False


class SignIns:
    def __init__(self) -> None:
        self._codes: dict[str, tuple[Visitor, int]] = {}
        self._cookies: dict[str, tuple[Visitor, int]] = {}

    def new_code(self, visitor: Visitor) -> str:
        return _add(self._codes, visitor)

    def redeem(
        self, code: str, address: str, *, is_cross_site_frame: bool
    ) -> tuple[Visitor, str] | None:
        """Use up a code, and return its visitor with a new cookie."""
        visitor, made_at = self._codes.pop(token_hash(code), (None, 0))
        if visitor is None or visitor.is_signed_out() or now_ms() - made_at > _CODE_LIFE_MS:
            return None
        visitor = visitor._replace(address=address, is_cross_site_frame=is_cross_site_frame)
        return visitor, _add(self._cookies, visitor)

    def visitor(self, cookie: str, address: str) -> Visitor | None:
        visitor, _ = self._cookies.get(token_hash(cookie), (None, 0))
        if visitor is None or visitor.is_signed_out():
            return None
        # A browser may use either loopback address for each connection.
        is_local = is_loopback(address) and is_loopback(visitor.address)
        return visitor if is_local or address == visitor.address else None


def _add(known: dict[str, tuple[Visitor, int]], visitor: Visitor) -> str:
    secret = secrets.token_urlsafe(24)
    known[token_hash(secret)] = visitor, now_ms()
    if len(known) > _MAX_KEPT:
        del known[next(iter(known))]
    return secret
