"""A terminal through the server: a session's shell, or an agent on another machine."""

import os
import re
import shutil
import signal
import sys
import termios
import threading
import tty
from collections.abc import Mapping
from contextlib import suppress
from select import select

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from shepherd.client.stream import socket_options
from shepherd.domain.errors import ToolFailed

# Ctrl-Q, also as terminals send it once a program has asked for extended keys.
_DETACH = re.compile(rb"\x11|\x1b\[113;5u|\x1b\[27;5;113~")
_TYPING_PAUSE_S = 0.7
# Undoes what tmux has turned on, since a link may drop before it can.
_RESET = b"\x1b[?1000;1002;1003;1004;1006;2004l\x1b[>4m\x1b[r\x1b[m\x1b[?25h\x1b[?1049l"


def attach(url: str, headers: Mapping[str, str], session_id: str, *, shell: bool = False) -> str:
    """Connect this terminal to the agent or its shell, and return why the connection ended."""
    cols, rows = shutil.get_terminal_size()
    query = f"cols={cols}&rows={rows}&{'shell' if shell else 'hint'}=1"
    address = f"ws{url.removeprefix('http')}/pty/{session_id}?{query}"
    try:
        socket = connect(
            address,
            additional_headers=headers,
            max_size=None,
            compression=None,
            close_timeout=1,
            **socket_options(url),
        )
    except (OSError, WebSocketException) as error:
        raise ToolFailed(f"The terminal did not open: {error}. See `shepherd doctor`.") from None
    keyboard, screen = sys.stdin.fileno(), sys.stdout.buffer
    modes, resized = termios.tcgetattr(keyboard), threading.Event()
    signal.signal(signal.SIGWINCH, lambda *_: resized.set())
    showing = threading.Thread(target=_show, args=(socket,), daemon=True)
    why = "The link has dropped. Attach again."
    try:
        tty.setraw(keyboard)
        showing.start()
        with suppress(ConnectionClosed):
            while showing.is_alive():
                if resized.is_set():
                    resized.clear()
                    socket.send("\0resize:{}:{}\n".format(*os.get_terminal_size()))
                if select([keyboard], [], [], 0.1)[0]:
                    typed, *detached = _DETACH.split(keys := os.read(keyboard, 65_536), maxsplit=1)
                    socket.send(typed)
                    if detached or not keys:
                        return f"Detached. The {'shell' if shell else 'agent'} keeps running."
        _discard_typing(keyboard)
        return socket.close_reason or ("The agent has ended." if socket.close_code == 4001 else why)
    finally:
        socket.close()
        showing.join(1)
        termios.tcsetattr(keyboard, termios.TCSADRAIN, modes)
        screen.write(_RESET)
        screen.flush()


def _discard_typing(keyboard: int) -> None:
    """Wait for a pause, so that keys meant for the far end do not run in the user's own shell."""
    while select([keyboard], [], [], _TYPING_PAUSE_S)[0] and os.read(keyboard, 65_536):
        pass


def _show(socket: ClientConnection) -> None:
    with suppress(ConnectionClosed):
        for data in socket:
            sys.stdout.buffer.write(data if isinstance(data, bytes) else data.encode())
            sys.stdout.buffer.flush()
