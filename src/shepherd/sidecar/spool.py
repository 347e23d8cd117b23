"""The records that the server has not stored yet, in a file that outlives the sidecar."""

import asyncio
import os
from array import array
from contextlib import suppress
from pathlib import Path

from shepherd.domain.allowance import TooMany
from shepherd.sidecar.wire import Kind, Record
from shepherd.tools.clock import now_ms

MAX_BYTES = 512 * 1024 * 1024
MAX_RECORDS = 1_000_000
MAX_UNWRITTEN_BYTES = 32 * 1024 * 1024
_BYTES_PER_ENTRY = 150  # What it takes to keep a record in memory, besides the record.
_EMPTIED_PAST_BYTES = 32 * 1024  # A server that starts reads all that is left.


class Spool:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        self._ends = array("Q", [0])  # Where each record ends. The last is that of `last`.
        self._unwritten: dict[int, bytes] = {}  # Kept in memory when the disk is full.
        self._unwritten_bytes = 0
        self._synced = 0
        self.last = self.stored = 0
        self.largest_bytes = 0  # Each of these three is set here and cleared by its reader.
        self.grown = asyncio.Event()
        self.pending = asyncio.Event()
        self.empty = asyncio.Event()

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
        try:
            written = os.pwritev(self._file, (header, body), size) == length
        except OSError:
            written = False
        self._ends.append(size + length if written else size)
        if not written:
            self._unwritten[self.last] = header + body
            self._unwritten_bytes += length + _BYTES_PER_ENTRY
        self.largest_bytes = max(self.largest_bytes, length)
        self.empty.clear()
        self.grown.set()
        self.pending.set()
        return self.last

    def read_after(self, seq: int, max_bytes: int) -> tuple[int, bytes]:
        """Return the next records, at least one, and the number of the last."""
        seq = max(seq, self.stored)
        if data := self._unwritten.get(seq + 1):
            return seq + 1, data
        start, last = self._end_of(seq), seq + 1
        while last < self.last and last + 1 not in self._unwritten:
            if self._end_of(last + 1) - start > max_bytes:
                break
            last += 1
        return last, os.pread(self._file, self._end_of(last) - start, start)

    def forget_up_to(self, seq: int) -> None:
        seq = min(seq, self.last)
        for number in range(self.stored + 1, seq + 1) if self._unwritten else ():
            if data := self._unwritten.pop(number, None):
                self._unwritten_bytes -= len(data) + _BYTES_PER_ENTRY
        self.stored = max(self.stored, seq)
        if self.stored == self.last:
            self.empty.set()
            size = self._ends[-1]
            if size > _EMPTIED_PAST_BYTES:
                with suppress(OSError):
                    os.ftruncate(self._file, 0)
                    size = 0
            self._ends = array("Q", [size])

    async def sync(self) -> None:
        """Make what waits for the server survive a power cut."""
        if max(self.stored, self._synced) < self.last:
            self._synced = self.last
            with suppress(OSError):
                await asyncio.to_thread(os.fsync, self._file)

    def _end_of(self, seq: int) -> int:
        return self._ends[seq - self.last - 1]
