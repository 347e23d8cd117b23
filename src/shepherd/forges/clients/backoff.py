"""Decides when a forge may be called again, following GitHub's documented rate limit rules."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

_FIRST_WAIT_S = 60
_MAX_WAIT_S = 3_700  # A rate limit window lasts an hour, so any longer wait is a mistake.


class Backoff:
    def __init__(self) -> None:
        self.not_before = 0.0
        self._refusals = 0

    def note(self, code: int, headers: Mapping[str, str], body: bytes) -> bool:
        """Update the backoff from a response, and return whether the request was rate-limited."""
        spent = headers.get("x-ratelimit-remaining") == "0"
        limited = code == 429 or (
            code == 403 and (spent or "retry-after" in headers or b"rate limit" in body.lower())
        )
        self._refusals = self._refusals + 1 if limited else 0
        # Use the forge's clock, which may differ from ours.
        now = _parse_date(headers.get("date")) or time.time()
        wait_s = None
        if code >= 400 and (after := headers.get("retry-after")):
            wait_s = then - now if (then := _parse_date(after)) else _number(after)
        if wait_s is None and spent and (reset := _number(headers.get("x-ratelimit-reset"))):
            wait_s = reset - now
        if wait_s is None and limited:
            wait_s = _FIRST_WAIT_S * 2 ** min(self._refusals - 1, 10)
        if wait_s is not None:
            self.not_before = time.time() + min(max(wait_s, 1), _MAX_WAIT_S)
        return limited


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text or "")):
            return number
    return None


def _parse_date(text: str | None) -> float | None:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text or "").timestamp()
    return None
