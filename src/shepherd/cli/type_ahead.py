"""Keeps keys that were meant for something else from answering a prompt."""

import select
import sys
import termios
import tty

_QUIET_S = 0.5


def discard() -> None:
    """Drop what has been typed at the terminal, and whatever follows until the typing pauses."""
    terminal = sys.stdin.fileno()
    settings = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal)  # Otherwise a line that is still being typed cannot be seen.
        while select.select([terminal], [], [], _QUIET_S)[0]:
            termios.tcflush(terminal, termios.TCIFLUSH)
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, settings)
