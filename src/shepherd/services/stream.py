"""The event stream. A frame is sent only once it is committed, and can then be replayed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec

from shepherd.store import frames
from shepherd.store.database import Database

KEPT_FRAMES = 10_000
_PAGE = 200


class Stream:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._last = self.committed = frames.last_seq(db)
        self._grown = asyncio.Event()
        self._listeners: dict[str, list[Callable[[Any], None]]] = {}
        db.after_commit.append(self._release)
        db.after_rollback.append(self._take_back)

    def listen(self, event: str, listener: Callable[[Any], None]) -> None:
        """Have a part of the server told at once, before the frame is committed."""
        self._listeners.setdefault(event, []).append(listener)

    def publish(self, event: str, data: Any) -> None:
        for listener in self._listeners.get(event, ()):
            listener(data)
        self._last += 1
        frames.append(self._db, self._last, encode_frame(self._last, event, data))
        if self._last % 1_000 == 0:
            frames.forget_up_to(self._db, self._last - KEPT_FRAMES)

    async def follow(self, after: int) -> AsyncIterator[tuple[int, bytes]]:
        """Yield every later frame, or `resync` where some are no longer kept.

        A reader holds only its position, so a slow one costs nothing.
        """
        while True:
            if after == self.committed:
                await self._grown.wait()
                continue
            page = frames.between(self._db, after, min(after + _PAGE, self.committed))
            if not page or page[0][0] != after + 1:
                after = self.committed
                yield after, encode_frame(after, "resync", None)
                continue
            for numbered in page:
                yield numbered
            after = page[-1][0]
            await asyncio.sleep(0)

    def _release(self) -> None:
        if self.committed != self._last:
            self.committed = self._last
            self._grown.set()
            self._grown = asyncio.Event()

    def _take_back(self) -> None:
        self._last = self.committed


def encode_frame(seq: int, event: str, data: Any) -> bytes:
    return msgspec.json.encode({"seq": seq, "event": event, "data": data})
