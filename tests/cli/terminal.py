"""Runs `shepherd` on a pseudo-terminal, and plays the person at it."""

import os
import select
import subprocess
import sys
from contextlib import contextmanager

from tests.harness import eventually


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self._output = descriptor, b""

    @property
    def shown(self):
        while select.select([self._descriptor], [], [], 0)[0]:
            self._output += os.read(self._descriptor, 65_536)
        return self._output.decode(errors="replace")

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def shows(self, text):
        eventually(lambda: text if text in (shown := self.shown) else shown, equals=text)

    def asks(self, times):
        eventually(lambda: self.shown.count("(Enter skips)") >= times)


@contextmanager
def at_a_terminal(stage, *args, typed_ahead="", **streams):
    """Yield the terminal and the process. ``streams`` redirects some, as for `Popen`."""
    ours, theirs = os.openpty()
    os.write(ours, typed_ahead.encode())
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs} | streams
    argv = [sys.executable, "-m", "shepherd", *args]
    with subprocess.Popen(argv, env=stage.env, cwd=stage.repo, **streams) as process:
        try:
            yield Terminal(ours), process
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
