"""The records that the server has not stored yet, in a file that outlives the sidecar."""

import asyncio
import os
import sys
from array import array
from collections import deque
from contextlib import suppress
from pathlib import Path

from shepherd.domain.rate_limiter import TooMany
from shepherd.sidecar.wire import Kind, Record
from shepherd.system.clock import now_ms

MAX_BYTES = 512 * 1024 * 1024
MAX_RECORDS = 1_000_000
MAX_UNWRITTEN_BYTES = 32 * 1024 * 1024
_BYTES_PER_ENTRY = 150  # What it takes to keep a record in memory, besides the record.
_TRUNCATE_ABOVE_BYTES = 32 * 1024  # A server that starts reads all that is left.
RESERVED_BYTES = 256 * 1024


class Spool:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        self._reserve()
        self._ends = array("Q", [0])  # Where each record ends. The last is that of `last`.
        self._unwritten: deque[bytes] = deque()  # The last records, while the disk is full.
        self._unwritten_bytes = 0
        self._synced = 0
        self.last = self.stored = 0
        self.grown = asyncio.Event()  # This and the next are set here and cleared by their readers.
        self.pending = asyncio.Event()
        self.empty = asyncio.Event()

    @property
    def is_safe(self) -> bool:
        """Whether every record that the server has not stored is in the file."""
        return not self._unwritten

    def check_room(self, size_bytes: int) -> None:
        """Raise TooMany if what the agent sends should be refused, rather than be appended."""
        if self._ends[-1] + size_bytes > MAX_BYTES or len(self._ends) > MAX_RECORDS:
            raise TooMany("This agent's spool is full. See to it that Shepherd's server runs.")
        if self._unwritten and self._unwritten_bytes + size_bytes > MAX_UNWRITTEN_BYTES:
            raise TooMany("The disk is full, and so is this agent's spool. Free some space.")

    def append(self, kind: Kind, body: bytes = b"") -> int:
        """Add a record and return its number. It never fails and never waits for the disk."""
        self.last += 1
        record, size = Record(self.last, now_ms(), kind, body), self._ends[-1]
        header = record.header()
        length = len(header) + len(body)
        self._retry_unwritten()
        self._ends.append(size + length)
        if self._unwritten or not self._write(size, header, body):  # The file has no gaps.
            self._unwritten.append(header + body)
            self._unwritten_bytes += length + _BYTES_PER_ENTRY
        self.empty.clear()
        self.grown.set()
        self.pending.set()
        return self.last

    def read_after(self, seq: int, max_bytes: int) -> tuple[int, bytes]:
        """Return the next records, at least one, and the number of the last."""
        seq = max(seq, self.stored)
        written = self.last - len(self._unwritten)
        if seq >= written:
            return seq + 1, self._unwritten[seq - written]
        start, last = self._end_of(seq), seq + 1
        while last < written and self._end_of(last + 1) - start <= max_bytes:
            last += 1
        return last, os.pread(self._file, self._end_of(last) - start, start)

    def delete_up_to(self, seq: int) -> None:
        self.stored = max(self.stored, min(seq, self.last))
        if self.stored == self.last:
            self.empty.set()
            size = self._ends[-1]
            if size > _TRUNCATE_ABOVE_BYTES or self._unwritten:
                with suppress(OSError):
                    os.ftruncate(self._file, 0)
                self._reserve()
                self._unwritten.clear()
                size = self._unwritten_bytes = 0
            self._ends = array("Q", [size])

    async def sync(self) -> None:
        """Flush the records that the server has not stored, so that they survive a power cut."""
        self._retry_unwritten()
        if max(self.stored, self._synced) < self.last:
            self._synced = self.last - len(self._unwritten)
            with suppress(OSError):
                await asyncio.to_thread(os.fsync, self._file)

    def _reserve(self) -> None:
        """Preallocate space for records, in case the disk fills. A reader stops at zeros."""
        if sys.platform == "linux":
            with suppress(OSError):
                os.posix_fallocate(self._file, 0, RESERVED_BYTES)

    def _write(self, offset: int, *parts: bytes) -> bool:
        try:
            return os.pwritev(self._file, parts, offset) == sum(map(len, parts))
        except OSError:
            return False

    def _retry_unwritten(self) -> None:
        waiting = self._unwritten
        while waiting and self._write(self._ends[-1 - len(waiting)], waiting[0]):
            self._unwritten_bytes -= len(waiting.popleft()) + _BYTES_PER_ENTRY

    def _end_of(self, seq: int) -> int:
        return self._ends[seq - self.last - 1]
