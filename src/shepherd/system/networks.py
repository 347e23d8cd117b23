"""The private network of a sandbox: joining it, and making sockets in it."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed

_SCRIPT = Path(__file__).with_name("network_script.py")
_TIMEOUT_S = 10


def private_namespace(pid: int, kind: str) -> int | None:
    """Identify one of a process's namespaces, unless it shares that with this process."""
    try:
        own, inode = (Path(f"/proc/{p}/ns/{kind}").stat().st_ino for p in ("self", pid))
    except OSError:
        return None
    return None if inode == own else inode


class Network(NamedTuple):
    pid: int  # Some process in it.
    inode: int

    @classmethod
    def of(cls, pid: int) -> "Network | None":
        """Return a process's network, or None if it shares this process's or has ended."""
        inode = private_namespace(pid, "net")
        return cls(pid, inode) if inode else None

    def joining(self) -> list[str]:
        """Return a prefix for a bubblewrap command, which then shares this network."""
        return [*self._script(), "bwrap"]

    def new_sockets(self, family: int, count: int) -> list[socket.socket]:
        """Return TCP sockets that connect within this network. This blocks."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            argv = [*self._script(), "sockets", str(int(family)), str(count)]
            done = subprocess.run(
                argv,
                stdin=theirs.fileno(),
                capture_output=True,
                env={},
                timeout=_TIMEOUT_S,
                check=False,
            )
            if done.returncode != 0:
                why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise ToolFailed(f"Could not reach the sandbox's network ({why}). Try again.")
            descriptors = socket.recv_fds(ours, 1, count, socket.MSG_CMSG_CLOEXEC)[1]
        return [socket.socket(fileno=descriptor) for descriptor in descriptors]

    def _script(self) -> list[str]:
        python = os.path.realpath(sys.executable)
        return [python, "-I", "-S", str(_SCRIPT), str(self.pid), str(self.inode)]
