"""The records that the server has not stored yet, in a file that outlives the sidecar."""

import asyncio
import os
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from shepherd.sidecar.wire import Kind, Record
from shepherd.tools.clock import now_ms

_EMPTIED_PAST_BYTES = 256 * 1024


class _Entry(NamedTuple):
    offset: int
    length: int
    unwritten: bytes | None  # Kept in memory when the disk is full.


class Spool:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        self._size = 0
        self._entries: deque[_Entry] = deque()
        self._synced = 0
        self.last = 0
        self.grown = asyncio.Event()  # Each of these two is set here and cleared by its reader.
        self.pending = asyncio.Event()
        self.empty = asyncio.Event()

    @property
    def stored(self) -> int:
        return self.last - len(self._entries)

    def append(self, kind: Kind, body: bytes = b"") -> int:
        """Add a record and return its number. It never fails and never waits for the disk."""
        self.last += 1
        data = Record(self.last, now_ms(), kind, body).encode()
        try:
            written = os.pwrite(self._file, data, self._size) == len(data)
        except OSError:
            written = False
        self._entries.append(_Entry(self._size, len(data), None if written else data))
        self._size += len(data) if written else 0
        self.empty.clear()
        self.grown.set()
        self.pending.set()
        return self.last

    def read_after(self, seq: int, max_bytes: int) -> tuple[int, bytes]:
        """Return the next records, at least one, and the number of the last."""
        seq = max(seq, self.stored)
        parts: list[bytes] = []
        for entry in islice(self._entries, seq - self.stored, None):
            max_bytes -= entry.length
            if parts and max_bytes < 0:
                break
            parts.append(entry.unwritten or os.pread(self._file, entry.length, entry.offset))
        return seq + len(parts), b"".join(parts)

    def forget_up_to(self, seq: int) -> None:
        while self._entries and self.stored < seq:
            self._entries.popleft()
        if not self._entries:
            self.empty.set()
            if self._size > _EMPTIED_PAST_BYTES:
                with suppress(OSError):
                    os.ftruncate(self._file, 0)
                    self._size = 0

    async def sync(self) -> None:
        """Make what waits for the server survive a power cut."""
        if self._entries and self._synced < self.last:
            self._synced = self.last
            with suppress(OSError):
                await asyncio.to_thread(os.fsync, self._file)
