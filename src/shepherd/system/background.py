"""All of the server's background work: periodic loops, and tasks of which each key has one.

It runs in one task group, so it ends together, and the health check sees every part of it.
"""

import asyncio
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager
from typing import Any

from shepherd.domain.errors import ShepherdError
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

_REPORT_ERRORS_FOR_S = 60

_Work = Callable[[], Awaitable[object]]


class Background:
    def __init__(self) -> None:
        self._loops: list[Periodic] = []
        self._runners: list[KeyedRunner] = []
        self._group: asyncio.TaskGroup | None = None

    def add_loop(self, loop: Periodic) -> Periodic:
        self._loops.append(loop)
        return loop

    def runner(self, name: str) -> "KeyedRunner":
        self._runners.append(runner := KeyedRunner(name, self))
        return runner

    def problems(self) -> dict[str, str | None]:
        """List every loop, and each runner that has failed lately, with what is wrong."""
        failing = {runner.name: problem for runner in self._runners if (problem := runner.problem)}
        return {loop.name: loop.problem for loop in self._loops} | failing

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Allow work during the block. Afterwards, cancel all of it and wait for it to end."""
        is_open = asyncio.Event()

        async def hold_group() -> None:
            # In a task of its own, because a group would wrap the errors of the caller's block.
            async with asyncio.TaskGroup() as self._group:
                is_open.set()
                await asyncio.Future()

        holder = asyncio.create_task(hold_group())
        try:
            await is_open.wait()
            yield
        finally:
            self._group = None
            holder.cancel()
            await asyncio.wait([holder])

    def start_loops(self) -> None:
        for loop in self._loops:
            self.spawn(loop.run())

    def spawn(self, work: Coroutine[Any, Any, bool | None]) -> "asyncio.Future[bool | None]":
        """Start work that raises no errors. Once the server is stopping, nothing starts."""
        if self._group:
            # It must not inherit the context, such as git's variables, of whatever woke it.
            return self._group.create_task(work, context=contextvars.Context())
        work.close()
        never = asyncio.Future[bool | None]()
        never.cancel()
        return never


class KeyedRunner:
    """Runs at most one task for each key, so that no key waits for another.

    A task's result says whether it succeeded. Its errors are logged, and whoever needs a retry
    starts the key again.
    """

    def __init__(self, name: str, background: Background) -> None:
        self.name, self._background = name, background
        self._tasks: dict[Hashable, asyncio.Future[bool | None]] = {}
        self._repeat: set[Hashable] = set()
        self._error: tuple[str, float] | None = None

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tasks and not self._tasks[key].done()

    @property
    def count(self) -> int:
        return len(self._tasks)

    @property
    def problem(self) -> str | None:
        is_recent = self._error and time.monotonic() - self._error[1] < _REPORT_ERRORS_FOR_S
        return self._error[0] if self._error and is_recent else None

    def start(self, key: Hashable, work: _Work) -> "asyncio.Future[bool | None]":
        """Start the work unless the key's task is still running, and return that key's task."""
        if key not in self:
            task = self._tasks[key] = self._background.spawn(self._run(key, work))
            task.add_done_callback(lambda _: key in self or self._tasks.pop(key, None))
        return self._tasks[key]

    def start_or_repeat(self, key: Hashable, work: _Work) -> None:
        """Like `start`, but a task that is running does its work once more afterwards."""
        self._repeat.add(key)
        self.start(key, work)

    def cancel(self, key: Hashable) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()

    def cancel_all(self) -> None:
        for key in list(self._tasks):
            self.cancel(key)

    async def wait(self, key: Hashable) -> None:
        while key in self:
            await asyncio.wait([self._tasks[key]])

    async def wait_all(self, timeout_s: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=timeout_s)

    async def run_briefly(self, key: Hashable, work: _Work, timeout_s: float) -> None:
        """Start the work and wait only so long, so that a loop can leave a slow job behind."""
        if key not in self:
            await asyncio.wait([self.start(key, work)], timeout=timeout_s)

    async def _run(self, key: Hashable, work: _Work) -> bool:
        while True:
            self._repeat.discard(key)
            try:
                await work()
            except (ShepherdError, OSError) as error:
                log.debug("The %s task for %s failed: %s", self.name, key, error)
                return False
            except Exception as error:
                log.exception("The %s task for %s failed", self.name, key)
                self._error = f"{type(error).__name__}: {error}. See server.log.", time.monotonic()
                return False
            if key not in self._repeat:
                return True


def log_if_bug(error: Exception, doing: str) -> None:
    """Log a traceback, unless the error is of a kind whose text tells the user all they need."""
    if not isinstance(error, ShepherdError | OSError):
        log.error("Could not %s", doing, exc_info=error)
