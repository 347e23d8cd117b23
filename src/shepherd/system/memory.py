"""Gives freed memory back to the system."""

import asyncio
from contextlib import suppress

_LARGE_BYTES = 256 * 1024
_CALM_S = 2


class Tidier:
    """After a large body, glibc keeps its room for the next one, however long that takes."""

    def __init__(self) -> None:
        self._due: asyncio.TimerHandle | None = None

    def has_used(self, size_bytes: int) -> None:
        if size_bytes > _LARGE_BYTES:
            if self._due:
                self._due.cancel()
            self._due = asyncio.get_running_loop().call_later(_CALM_S, _give_back)


def _give_back() -> None:
    with suppress(ImportError, OSError, AttributeError):  # Other C libraries have no such call.
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
