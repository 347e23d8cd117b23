"""Lets frequent small pieces of work share one pass of the event loop."""

import asyncio
import time

_RATE_WINDOW_S = 1


class BatchWindow:
    """While callers come faster than ``busy_per_s``, they are let through together.

    Each then waits for at most ``window_s``. Below that rate, none waits.
    """

    def __init__(self, busy_per_s: int, window_s: float) -> None:
        self._busy_per_s, self._window_s = busy_per_s, window_s
        self._count, self._counted_since, self._was_busy = 0, 0.0, False
        self._open: asyncio.Event | None = None

    async def wait(self) -> None:
        if (passed_s := time.monotonic() - self._counted_since) >= _RATE_WINDOW_S:
            self._was_busy = self._count / passed_s >= self._busy_per_s
            self._count, self._counted_since = 0, time.monotonic()
        self._count += 1
        if self._was_busy:
            if self._open is None or self._open.is_set():
                self._open = asyncio.Event()
                asyncio.get_running_loop().call_later(self._window_s, self._open.set)
            await self._open.wait()
