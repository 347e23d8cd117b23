"""One line on standard error that shows that a slow command is still working.

It is drawn only at a terminal, and only once the command has been silent for half a second. The
CLI's client shows it during every call and every wait for an event, so commands need not.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

_DELAY_S = 0.5
_TICK_S = 0.1
_ERASE = "\r\x1b[K"
_DEFAULT_TEXT = "Waiting for the server"
_TEXTS = {
    "new": "Starting the agent",
    "init": "Checking the repo",
    "send": "Sending the message",
    "broadcast": "Sending the message",
    "comment": "Sending the comments",
    "interrupt": "Interrupting the agent",
    "halt": "Interrupting the agents",
    "resume": "Resuming the agent",
    "restore": "Restoring the session",
    "archive": "Archiving",
    "snapshot": "Taking a snapshot",
    "diff": "Reading the changes",
    "show": "Reading the session",
    "log": "Waiting for events",
    "wait": "Waiting for the agent",
    "review": "Waiting for the reviewer",
    "land": "Landing",
    "pr open": "Opening the pull request",
    "pr show": "Asking the forge",
    "pr merge": "Merging the pull request",
    "intake": "Reading the issues",
    "gc": "Going through the state folder",
}
# These do their slow work in this process, and ask nothing. The line shows for all of their run.
_LOCAL_WORK = {
    "doctor": "Running the checks",
    "backup": "Writing the backup",
    "stop": "Stopping the server",
    "service install": "Installing the service",
    "service uninstall": "Removing the service",
}


class _Line:
    def __init__(self) -> None:
        self.command_text = _DEFAULT_TEXT
        self._lock = threading.RLock()
        self._texts: list[str] = []  # Of the open spans. The outermost shows, and "" shows nothing.
        self._silent_since = self._closed_at = 0.0
        self._is_drawn = False
        self._ticker: threading.Thread | None = None

    def open(self, text: str) -> None:
        with self._lock:
            # Calls that follow each other closely count as one wait.
            if not self._texts and time.monotonic() - self._closed_at > _DELAY_S:
                self._silent_since = time.monotonic()
            self._texts.append(text)
            self._draw()
            if self._ticker is None:
                self._ticker = threading.Thread(target=self._tick, daemon=True)
                self._ticker.start()

    def close(self) -> None:
        with self._lock:
            self._texts.pop()
            if not self._texts:
                self._closed_at = time.monotonic()
                self._erase()

    @contextmanager
    def cleared(self) -> Iterator[None]:
        with self._lock:
            self._erase()
            yield
            self._silent_since = time.monotonic()

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_S)
            with self._lock:
                self._draw()

    def _draw(self) -> None:
        silent_s = time.monotonic() - self._silent_since
        if self._texts and self._texts[0] and silent_s >= _DELAY_S and _is_in_foreground():
            spinner = "|/-\\"[int(silent_s / _TICK_S) % 4]
            self._is_drawn = True
            with suppress(OSError):
                room = (os.get_terminal_size(2).columns or 80) - 1  # A wrapped line would stay.
                line = f"{spinner} {self._texts[0]} ({silent_s:.0f} s)"[:room]
                # The cursor goes back, so that output that does not clear the line overwrites it.
                os.write(2, f"{_ERASE}{line}\r".encode())

    def _erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            with suppress(OSError):
                os.write(2, _ERASE.encode())


_line = _Line()
cleared = _line.cleared  # Print inside this, to keep the line out of the way.


@contextmanager
def shown(text: str | None = None) -> Iterator[None]:
    """Show the line while this runs. By default it says what the current command does."""
    if not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield
        return
    _line.open(_line.command_text if text is None else text)
    try:
        yield
    finally:
        _line.close()


@contextmanager
def hidden() -> Iterator[None]:
    """Show no line while this runs, for a command that draws the screen itself."""
    with shown(""):
        yield


@contextmanager
def of_command(path: str) -> Iterator[None]:
    _line.command_text = _TEXTS.get(path, _DEFAULT_TEXT)
    with shown(_LOCAL_WORK[path]) if path in _LOCAL_WORK else nullcontext():
        yield


def _is_in_foreground() -> bool:
    """A job that was sent to the background must not draw over the shell's prompt."""
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:  # It is not this process's controlling terminal, so it has no job control.
        return True
