"""Runs a program on its own pseudo-terminal for one viewer."""

import asyncio
import fcntl
import os
import signal
import struct
import subprocess
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

MAX_UNREAD_BYTES = 4 * 1024 * 1024
# A hidden browser tab reports a size like 2×1, at which nothing can be read or typed.
_COLS, _ROWS = range(40, 1001), range(12, 501)


class ViewerFellBehind(Exception):
    """Output was dropped, so this terminal can no longer be shown."""


class OutputBuffer:
    """Buffers output for a viewer. It never applies backpressure, so no viewer blocks a program."""

    def __init__(self) -> None:
        self._data, self._changed, self._overflowed = bytearray(), asyncio.Event(), asyncio.Event()
        self.ended = False

    def add(self, data: bytes) -> None:
        """Append output. Empty data marks the end of the stream."""
        self._data += b"" if self.ended else data
        if len(self._data) > MAX_UNREAD_BYTES:
            self._overflowed.set()
        self.ended = self.ended or not data or self._overflowed.is_set()
        self._changed.set()

    async def take(self) -> bytes:
        """Wait for output and return it. Return empty bytes once the program has ended."""
        while not self._data and not self.ended:
            self._changed.clear()
            await self._changed.wait()
        if self._overflowed.is_set():
            raise ViewerFellBehind
        data, self._data = bytes(self._data), bytearray()
        return data

    async def fell_behind(self) -> None:
        """Raise ViewerFellBehind once the buffer overflows, even if the reader is stuck."""
        await self._overflowed.wait()
        raise ViewerFellBehind


class Terminal:
    def __init__(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], cols: int, rows: int
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.unread = OutputBuffer()
        self._master, slave = os.openpty()
        try:
            self._set_size(*((cols, rows) if is_usable(cols, rows) else (120, 40)))
            self._process = subprocess.Popen(
                argv, cwd=cwd, env=env, stdin=slave, stdout=slave, stderr=slave,
                start_new_session=True,
            )  # fmt: skip
        except OSError:
            os.close(self._master)
            raise
        finally:
            os.close(slave)
        os.set_blocking(self._master, False)
        self._loop.add_reader(self._master, self._drain)

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self.unread.ended:
            try:
                rest = rest[os.write(self._master, rest) :]
            except BlockingIOError:
                await asyncio.sleep(0.005)
            except OSError:
                return

    async def resize(self, cols: int, rows: int) -> None:
        if is_usable(cols, rows):
            self._set_size(cols, rows)
            self._process.send_signal(signal.SIGWINCH)  # It has no controlling terminal.

    async def close(self) -> None:
        self._finish()
        os.close(self._master)
        await asyncio.to_thread(self._process.wait)

    def _set_size(self, cols: int, rows: int) -> None:
        cols, rows = (min(max(n, span[0]), span[-1]) for n, span in ((cols, _COLS), (rows, _ROWS)))
        with suppress(OSError):
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))

    def _drain(self) -> None:
        try:
            data = os.read(self._master, 65_536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.unread.add(data)
        if self.unread.ended:
            self._finish()

    def _finish(self) -> None:
        self._loop.remove_reader(self._master)
        self.unread.add(b"")
        self._process.kill()


def is_usable(cols: int, rows: int) -> bool:
    """Return False for a size too small to be real. Other small sizes are raised to the minimum."""
    return cols >= _COLS[0] // 2 and rows >= _ROWS[0] // 2
