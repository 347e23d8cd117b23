"""Refuses what an agent sends past its limits, before any of it is acknowledged."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO

from shepherd.domain import body_limits, rate_limiter
from shepherd.domain.errors import TooLarge
from shepherd.providers.sidecar_parts import ReceivedHook
from shepherd.sidecar.spool import Spool


class Admission:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._rate_limiter = rate_limiter.RateLimiter()
        self._web_rate_limiter = rate_limiter.RateLimiter(rate_limiter.WEB_BURST)
        self._in_memory_bytes = 0
        self._subagents: set[int] = set()

    def count_connection(self) -> None:
        """Count a connection to the web, which adds to the spool as a hook does."""
        self._spool.check_room(0)
        self._web_rate_limiter.spend(time.monotonic())

    def count_event(self, size_bytes: int) -> None:
        self._spool.check_room(size_bytes)
        self._rate_limiter.spend(time.monotonic(), size_bytes)

    @asynccontextmanager
    async def body(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Read a body. It counts against the agent's memory limit until the block ends."""
        whole, size = BytesIO(), 0
        try:
            async for chunk in chunks:
                whole.write(chunk)
                size += len(chunk)
                self._in_memory_bytes += len(chunk)
                if size > body_limits.MAX_BODY_BYTES:
                    raise TooLarge(body_limits.TOO_LARGE)
                if self._in_memory_bytes > body_limits.MAX_IN_FLIGHT_BYTES:
                    raise rate_limiter.TooMany(body_limits.TOO_MUCH_AT_ONCE)
            self.count_event(size)
            yield whole.getvalue()
        finally:
            self._in_memory_bytes -= size
            whole.close()

    def count_subagents(self, hook: ReceivedHook) -> None:
        """Some sub-agents end without a hook, so the count restarts with each main turn."""
        if hook.subagent_id is None:
            if hook.ends_turn:
                self._subagents.clear()
        elif hook.starts_subagent:
            if len(self._subagents) >= rate_limiter.MAX_SUBAGENTS:
                raise rate_limiter.TooMany(rate_limiter.TOO_MANY_SUBAGENTS)
            self._subagents.add(hash(hook.subagent_id))
        elif hook.ends_subagent:
            self._subagents.discard(hash(hook.subagent_id))
