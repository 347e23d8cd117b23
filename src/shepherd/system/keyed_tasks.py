"""Background work with at most one task for each key, so that no key waits for another."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from shepherd.domain.errors import ShepherdError

log = logging.getLogger(__name__)


class KeyedTasks:
    """The errors of its tasks are logged. Whoever needs a retry starts the key again."""

    def __init__(self, job: str) -> None:
        self._job = job  # Completes "Could not ...", before the key.
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, key: str, work: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        """Start the work unless the key's task is still running, and return that key's task."""
        task = self._tasks.get(key)
        if task is None or task.done():
            task = self._tasks[key] = asyncio.create_task(work())
            task.add_done_callback(lambda done: self._finished(key, done))
        return task

    async def take_turn(
        self, key: str, work: Callable[[], Coroutine[Any, Any, None]], timeout_s: float
    ) -> None:
        """Start the work, and wait for it only so long.

        A loop that calls this does quick jobs one after another, and leaves slow ones behind.
        """
        if key not in self._tasks:
            await asyncio.wait([self.start(key, work)], timeout=timeout_s)

    def cancel_all(self) -> None:
        while self._tasks:
            self._tasks.popitem()[1].cancel()

    def _finished(self, key: str, task: asyncio.Task[None]) -> None:
        if self._tasks.get(key) is task:
            del self._tasks[key]
        error = None if task.cancelled() else task.exception()
        if isinstance(error, ShepherdError):
            log.debug("Could not %s %s: %s", self._job, key, error)
        elif error:
            log.error("Could not %s %s", self._job, key, exc_info=error)
