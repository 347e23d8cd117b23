"""Controls Shepherd's private tmux server. Each agent has one tmux session with one pane."""

import asyncio
import logging
import os
import re
import secrets
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from shepherd.domain.errors import ToolFailed
from shepherd.system import processes
from shepherd.system.files import write_private
from shepherd.system.terminal import Terminal

log = logging.getLogger(__name__)

INSTALL_HINT = "Install it with `sudo apt install tmux` or `brew install tmux`."
MIN_VERSION = (3, 2)
DETACH_KEY = "Ctrl-Q"

# Named relative to the state folder, because a socket's path must fit 107 bytes.
_SOCKET = "tmux.sock"
_CONFIG_FILE = "tmux.conf"
_CONFIG = f"""\
set -g prefix None
set -g prefix2 None
set -g status off
set -g escape-time 0
set -g extended-keys always
set -as terminal-features 'xterm*:extkeys'
set -g default-terminal tmux-256color
set -g default-size 120x40
set -g window-size latest
set -g history-limit 10000
set -g focus-events on
set -g mouse on
set -g set-clipboard on
set -g update-environment ''
set -g automatic-rename off
set -g remain-on-exit on
set -gq remain-on-exit-format ''
set -g status-style reverse
set -g 'status-format[0]' ' Shepherd · {DETACH_KEY} detaches, and the agent keeps running'
bind -n C-q detach-client
"""
# The server keeps the environment that it starts with, and hands it to every pane.
_KEPT_VARIABLES = ("HOME", "PATH", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "TERMINFO")
_NO_SOCKET = re.compile(f"no server running|error connecting to {_SOCKET} .No such file")
_NO_SERVER = re.compile("no server running|No such file or directory|no current target")
_RECONNECT_PAUSES_S = (0.02, 0.1, 0.5, 1)
_SERVER_WAS_EXITING = re.compile("server exited unexpectedly|lost server")
# A program chooses its pane's title, but tmux allows no control character in it.
_PANE = re.compile(r"(?m)^(.*?) ([01]) (\d+) (\d+) (\d+) (\d+) (.*)$")
_CAPTURES_PER_COMMAND = 50  # A tmux command is limited to 16 KB.


class Pane(NamedTuple):
    dead: bool
    attached: bool
    active_at_s: int
    cols: int
    rows: int
    title: str


class Tmux:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reconnecting = asyncio.Lock()

    @staticmethod
    def executable() -> str:
        if found := shutil.which("tmux"):
            return found
        raise ToolFailed(f"tmux is not on PATH, and agents run in it. {INSTALL_HINT}")

    @staticmethod
    def environment() -> dict[str, str]:
        env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        return env | {"LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"}

    def argv(self, *args: str) -> list[str]:
        """Return a tmux command line. It must be run in ``folder``."""
        return [self.executable(), "-u", "-S", _SOCKET, "-f", _CONFIG_FILE, *args]

    async def version(self) -> tuple[int, ...] | None:
        done = await processes.run([self.executable(), "-V"], env=self.environment(), timeout_s=5)
        found = re.search(rb"(\d+)\.(\d+)", done.stdout)
        return tuple(map(int, found.groups())) if found else None

    async def start(
        self, name: str, command: Sequence[str], *, guard_clipboard: bool, remains: bool = True
    ) -> None:
        """Run a command of two or more words in a new pane. No shell sees it.

        A program that may set the clipboard can also read what was copied from other panes.
        ``guard_clipboard`` forbids both, for as long as this tmux server lives. Unless it
        ``remains``, the pane and its viewers end with the command.
        """
        guard = (";", "set-option", "-s", "set-clipboard", "external") if guard_clipboard else ()
        closes = () if remains else (";", "set-option", "-t", target(name), "remain-on-exit", "off")
        write_private(self.folder / _CONFIG_FILE, _CONFIG.encode())
        await self._attempt("has-session")  # With a lost socket, tmux would start a second server.
        new = ("new-session", "-d", "-s", name, "--", *command)
        _check(await self._run_with_retry(*new, *guard, *closes))

    async def panes(self) -> dict[str, Pane]:
        """List all panes. Raises ToolFailed if tmux does not answer, though panes may be alive."""
        fields = "#{session_name} #{pane_dead} #{session_attached} #{window_activity}"
        fields += " #{pane_width} #{pane_height} #{pane_title}"
        done = await self._run_with_retry("list-panes", "-a", "-F", fields)
        if done.code != 0 and _NO_SERVER.search(done.stderr):
            return {}
        return {
            name: Pane(dead == "1", seen != "0", int(active_at_s), int(cols), int(rows), title)
            for name, dead, seen, active_at_s, cols, rows, title in _PANE.findall(_check(done))
        }

    async def capture(
        self, names: Sequence[str], *, history_lines: int = 0, join_lines: bool = False
    ) -> dict[str, str]:
        """Return the screens with their colours. A missing pane cuts off the rest of its batch."""
        screens: dict[str, str] = {}
        mark, flags = secrets.token_hex(8), "-peJ" if join_lines else "-pe"
        for start in range(0, len(names), _CAPTURES_PER_COMMAND):
            batch = names[start : start + _CAPTURES_PER_COMMAND]
            args: list[str] = []
            for name in batch:
                args += ["capture-pane", flags, "-S", str(-history_lines), "-t", target(name), ";"]
                args += ["display-message", "-p", mark, ";"]
            output = (await self._attempt(*args)).stdout.decode(errors="replace")
            screens.update(zip(batch, output.split(f"{mark}\n")[:-1], strict=False))
        return screens

    def attach(self, name: str, cols: int, rows: int, *, passive: bool) -> Terminal:
        """A passive viewer does not change the pane's size."""
        flags = ("-f", "ignore-size") if passive else ()
        argv = self.argv("-T", "RGB", "attach-session", *flags, "-t", target(name))
        env = self.environment() | {"TERM": "xterm-256color"}
        return Terminal(argv, cwd=self.folder, env=env, cols=cols, rows=rows)

    async def paste(self, name: str, text: str) -> None:
        load = ("load-buffer", "-b", name, "-", ";")
        paste = ("paste-buffer", "-p", "-r", "-d", "-b", name, "-t", target(name))
        _check(await self._attempt(*_leave_scrollback(name), *load, *paste, stdin=text.encode()))

    async def press(self, name: str, keys: Sequence[str]) -> None:
        send = ("send-keys", "-t", target(name), *keys)
        _check(await self._attempt(*_leave_scrollback(name), *send))

    async def kill(self, name: str) -> None:
        await self._attempt("kill-session", "-t", target(name))

    def server_pids(self) -> list[int]:
        """Find this folder's tmux servers without using their socket. This blocks briefly.

        There is more than one if a server was started while another had lost its socket.
        """
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if (
                    process.name().startswith("tmux")
                    and self.folder.samefile(process.cwd())
                    and any(str(link.laddr) == _SOCKET for link in process.net_connections("unix"))
                ):
                    found.append(process.pid)
        return found

    async def _run_with_retry(self, *args: str) -> processes.Finished:
        """Run a command, and retry if the server was just exiting because its last pane closed."""
        for _ in range(3):
            done = await self._attempt(*args)
            if not _SERVER_WAS_EXITING.search(done.stderr):
                break
        return done

    async def _attempt(self, *args: str, stdin: bytes = b"") -> processes.Finished:
        done = await self._run(*args, stdin=stdin)
        if _NO_SOCKET.search(done.stderr) and await self._restore_socket():
            return await self._run(*args, stdin=stdin)
        return done

    async def _restore_socket(self) -> bool:
        """Have tmux recreate its socket, with SIGUSR1. Return False if no server is running."""
        async with self._reconnecting:
            for pause_s in _RECONNECT_PAUSES_S:
                if not (pids := await processes.in_thread(self.server_pids)):
                    return False
                if await self._has_socket():  # Another call has restored it.
                    return True
                log.warning("%s was removed, and tmux makes it again.", self.folder / _SOCKET)
                with suppress(ProcessLookupError):
                    os.kill(pids[0], signal.SIGUSR1)
                await asyncio.sleep(pause_s)
                if await self._has_socket():
                    return True
        raise ToolFailed(
            f"tmux (process {pids[0]}) runs, but cannot be reached through {_SOCKET}. Remove "
            f"whatever has that name in {self.folder}, and check the space and permissions there."
        )

    async def _has_socket(self) -> bool:
        return not _NO_SOCKET.search((await self._run("has-session")).stderr)

    async def _run(self, *args: str, stdin: bytes = b"") -> processes.Finished:
        return await processes.run(
            self.argv(*args), env=self.environment(), cwd=self.folder, stdin=stdin, timeout_s=5
        )


def target(name: str) -> str:
    return f"={name}:"


def _leave_scrollback(name: str) -> tuple[str, ...]:
    """Leave copy mode, in which keys go to tmux and bracketed paste does not work."""
    return ("copy-mode", "-q", "-t", target(name), ";")


def _check(done: processes.Finished) -> str:
    if done.code != 0 or done.stderr.startswith("error creating"):
        raise ToolFailed(f"tmux failed: {done.stderr}. Try again, or run `shepherd doctor`.")
    return done.stdout.decode(errors="replace")
