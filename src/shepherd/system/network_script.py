"""Works in another process's network namespace. It is run as a script, with the standard library.

    network_script.py PID INODE bwrap PATH ARGS...   runs bubblewrap, sharing that network
    network_script.py PID INODE sockets FAMILY N     sends N new TCP sockets over standard input

A process with threads cannot enter a user namespace, so the server cannot do this itself.
"""

import ctypes
import fcntl
import os
import socket
import sys

_NS_GET_USERNS = 0xB701


def enter(pid: str, inode: int) -> None:
    """Enter the namespace through the user namespace that owns it, which needs no privileges."""
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if os.fstat(network).st_ino != inode:
        raise ProcessLookupError(f"process {pid} is no longer in that network")
    libc = ctypes.CDLL(None, use_errno=True)
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0) != 0:
            raise OSError(ctypes.get_errno(), "cannot enter the sandbox's network")
        os.close(namespace)


def main() -> None:
    pid, inode, action, *args = sys.argv[1:]
    if action == "sockets":
        enter(pid, int(inode))
        made = [socket.socket(int(args[0])) for _ in range(int(args[1]))]
        socket.send_fds(socket.socket(fileno=0), [b"."], [each.fileno() for each in made])
        return
    try:
        enter(pid, int(inode))
    except (FileNotFoundError, ProcessLookupError):  # It has ended, so a new network will do.
        pass
    else:  # This flag only counts after the one that it overrides.
        args.insert(args.index("--unshare-all") + 1, "--share-net")
    os.execve(args[0], args, {})


if __name__ == "__main__":
    main()
