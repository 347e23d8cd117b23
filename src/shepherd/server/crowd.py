"""Serves a crowd of links in rounds. A commit for each event would cost more than the event."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager

SIZE = 300
_ROUND_S = 0.02
_ROUNDS_PER_FULL_SEARCH = 100_000  # One stalls 2,000 links for 0.4 s.


class Crowd:
    def __init__(self) -> None:
        self._links = 0
        self._round: asyncio.Event | None = None
        self._usual_thresholds = gc.get_threshold()

    @property
    def has_gathered(self) -> bool:
        return self._links > SIZE

    @contextmanager
    def joined(self) -> Iterator[None]:
        self._links += 1
        if self._links == SIZE + 1:
            self._usual_thresholds = gc.get_threshold()
            gc.set_threshold(*self._usual_thresholds[:2], _ROUNDS_PER_FULL_SEARCH)
        try:
            yield
        finally:
            self._links -= 1
            if self._links == SIZE:
                gc.set_threshold(*self._usual_thresholds)

    async def next_round(self) -> None:
        if self._round is None:
            self._round = asyncio.Event()
            asyncio.get_running_loop().call_later(_ROUND_S, self._begin, self._round)
        await self._round.wait()

    def _begin(self, waiting: asyncio.Event) -> None:
        # Each event replaces objects, which Python does not count as growth. It would let them
        # gather, and then stall every link to search them all for garbage at once.
        gc.collect(1)
        self._round = None
        waiting.set()
