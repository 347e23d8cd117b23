"""Generates and redacts tokens. Generated tokens share a prefix, so any can be found in text."""

import hashlib
import os
import re

_TOKEN = re.compile(rb"shps?_[0-9a-f]{48}")
_START_OF_TOKEN = re.compile(rb"s(h(p(s?(_[0-9a-f]{0,47})?))?)?\Z")
SCOPED_PREFIX = "shps_"
_REDACTED = b"[token]"
_MIN_SECRET_CHARS = 8  # Redacting a shorter secret would also remove ordinary words.


def new_token() -> str:
    return f"shp_{os.urandom(24).hex()}"


def new_scoped_token() -> str:
    return new_token().replace("shp_", SCOPED_PREFIX)


def is_generated(token: str) -> bool:
    return bool(_TOKEN.fullmatch(token.encode(errors="replace")))


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def redact(data: bytes, chosen_token: str | None = None) -> bytes:
    """Redact every generated token, and also the token that the user chose, if any."""
    if chosen_token and len(chosen_token) >= _MIN_SECRET_CHARS:
        data = data.replace(chosen_token.encode(), _REDACTED)
    return _TOKEN.sub(_REDACTED, data)


def redact_so_far(data: bytes, chosen_token: str | None = None) -> tuple[bytes, bytes]:
    """Redact part of a stream. Return what is safe, and an end that may be the start of a token."""
    data, chosen = redact(data, chosen_token), (chosen_token or "").encode()
    held = max((n for n in range(len(chosen)) if data.endswith(chosen[:n])), default=0)
    started = _START_OF_TOKEN.search(data)
    cut = min(len(data) - held, started.start() if started else len(data))
    return data[:cut], data[cut:]
