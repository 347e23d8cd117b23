"""Tokens. All that Shepherd makes share one prefix, so any can be blanked out of stored text."""

import hashlib
import os
import re
from functools import cache

_TOKEN = re.compile(rb"shp_[0-9a-f]{48}")
_BLANK = b"[token]"
_MIN_SECRET_CHARS = 8  # Blanking a shorter one would eat ordinary words.


def new_token() -> str:
    return f"shp_{os.urandom(24).hex()}"


def is_generated(token: str) -> bool:
    return bool(_TOKEN.fullmatch(token.encode(errors="replace")))


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def redact(data: bytes, chosen_token: str | None = None) -> bytes:
    """Blank out every generated token, and one that the user chose."""
    if chosen := _unlike_generated(chosen_token):
        data = data.replace(chosen, _BLANK)
    # In CPython, `rfind` passes over text twice as fast as `in` or a pattern.
    return _TOKEN.sub(_BLANK, data) if data.rfind(b"shp_") >= 0 else data


@cache
def _unlike_generated(token: str | None) -> bytes | None:
    is_own = token and len(token) >= _MIN_SECRET_CHARS and not is_generated(token)
    return token.encode() if token and is_own else None
