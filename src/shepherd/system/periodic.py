"""Background loops that survive their own errors and report them to the health check."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from shepherd.domain.errors import ShepherdError
from shepherd.system.waiting import wait_for_event

log = logging.getLogger(__name__)

_FIRST_RETRY_S = 1
_LONGEST_RETRY_S = 60


@dataclass(eq=False)
class Periodic:
    """Calls ``step`` again and again, never twice at once.

    A step does not catch the errors that it cannot handle. They are logged here, `problem` reports
    them until a later step succeeds, and the next step is due within a minute.
    """

    name: str  # Shown by the health check, also to callers without a token.
    step: Callable[[], Awaitable[object]]
    # The pause after each step. With None, only ``wake`` starts the next one.
    every_s: float | Callable[[], float | None] | None
    first_after_s: float = 0
    wake: asyncio.Event = field(default_factory=asyncio.Event)  # Set it to end the pause early.
    min_pause_s: float = 0  # So that a burst of wake-ups shares one step.
    stuck_after_s: float = 1_800
    _error: str | None = field(default=None, init=False)
    _step_started_at: float | None = field(default=None, init=False)

    @property
    def problem(self) -> str | None:
        """Say why the loop is not doing its job, or return None if it is."""
        if self._step_started_at is not None:
            busy_s = time.monotonic() - self._step_started_at
            if busy_s > self.stuck_after_s:
                return f"It has been stuck for {busy_s:.0f} s. Restart with `shepherd stop`."
        return self._error

    async def run(self) -> None:
        """Run until cancelled."""
        retry_s = _FIRST_RETRY_S
        await asyncio.sleep(self.first_after_s)
        while True:
            self.wake.clear()
            pause_s = await self._step_once()
            if self._error is None:
                retry_s = _FIRST_RETRY_S
            else:
                pause_s = retry_s if pause_s is None else min(pause_s, retry_s)
                retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
            await asyncio.sleep(self.min_pause_s)
            await wait_for_event(self.wake, pause_s)

    async def _step_once(self) -> float | None:
        """Return the pause that follows."""
        self._step_started_at = time.monotonic()
        pause_s = None if callable(self.every_s) else self.every_s
        try:
            await self.step()
            if callable(self.every_s):
                pause_s = self.every_s()
        except (Exception, asyncio.CancelledError) as error:
            # A step also gets CancelledError when it awaits another task that was cancelled.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            self._report(error)
        else:
            self._error = None
        finally:
            self._step_started_at = None
        return pause_s

    def _report(self, error: BaseException) -> None:
        """Log an error once, however often it repeats."""
        is_expected = isinstance(error, ShepherdError)
        text = str(error) if is_expected else f"{type(error).__name__}: {error}. See server.log."
        if text != self._error:
            log.error("The %s loop failed: %s", self.name, error, exc_info=not is_expected)
        self._error = text
