"""The event stream. A frame is sent only once it is committed, and can then be replayed."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from shepherd.store import frames
from shepherd.store.database import Database

log = logging.getLogger(__name__)

KEPT_FRAMES = 10_000
_PRUNE_EVERY = 1_000
_PAGE = 200
_RECENT_BYTES = 2 * 2**20


class EventLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._last = self.committed = frames.last_seq(db)
        self._unsent: list[bytes] = []
        self._unwritten: list[bytes] = []
        self._recent: list[bytes] = []  # The last committed frames, for readers that keep up.
        self._recent_bytes = 0
        self._grown = asyncio.Event()
        db.before_commit.append(self._write)
        db.after_commit.append(self._publish_committed)
        db.after_rollback.append(self._discard_uncommitted)

    def append(self, name: str, data: Any) -> None:
        """Raises UnicodeEncodeError, with no effect, for text that JSON in UTF-8 cannot hold."""
        frame = encode_frame(self._last + 1, name, data)
        self._last += 1
        self._unsent.append(frame)
        self._unwritten.append(frame)
        self._db.begin()

    def append_hook(self, session_id: str, event_seq: int, listed: bytes) -> None:
        """Add the frame of a hook that has just been put in the timeline as ``listed``."""
        self._last += 1
        name = session_id.encode()
        self._unsent.append(frames.HOOK_FRAME % (self._last, name, listed))
        self._unwritten.append(frames.POINTER % (name, event_seq))

    async def follow(self, after: int) -> AsyncIterator[tuple[int, bytes]]:
        """Yield every later frame, or `resync` where some are no longer kept.

        A reader holds only its position, so a slow one costs nothing.
        """
        while True:
            behind = self.committed - after
            if behind == 0:
                await self._grown.wait()
                continue
            if 0 < behind <= len(self._recent):
                # Take every missed frame, or the writers could stay ahead of this reader.
                page = self._recent[-behind:]
            else:
                page = frames.following(self._db, after, _PAGE)
            if not page:
                after = self.committed
                yield after, encode_frame(after, "resync", None)
            for frame in page:
                after += 1
                yield after, frame
            if after != self.committed:
                await asyncio.sleep(0)

    def _write(self) -> None:
        if self._unwritten:
            frames.append(self._db, self._last, self._unwritten)
            if self._last // _PRUNE_EVERY != self.committed // _PRUNE_EVERY:
                frames.delete_up_to(self._db, self._last - KEPT_FRAMES)

    def _publish_committed(self) -> None:
        if self._unsent:
            if self._recent_bytes > _RECENT_BYTES:
                del self._recent[: len(self._recent) // 2]
                self._recent_bytes = sum(map(len, self._recent))
            self._recent += self._unsent
            self._recent_bytes += sum(map(len, self._unsent))
            self.committed, self._unsent, self._unwritten = self._last, [], []
            self._grown.set()
            self._grown = asyncio.Event()

    def _discard_uncommitted(self) -> None:
        self._last, self._unsent, self._unwritten = self.committed, [], []


def encode_frame(seq: int, event: str, data: Any) -> bytes:
    return msgspec.json.encode({"seq": seq, "event": event, "data": data})
