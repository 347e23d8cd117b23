"""Finds the TCP ports on which given processes listen, in whichever network they are."""

import ipaddress
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from shepherd.system.networks import Network

_LISTEN = "0A"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Socket(NamedTuple):
    address: str  # The one to connect to.
    port: int
    pid: int
    network: Network | None = None
    link: tuple[str, str] | None = None  # Its entry in /proc, and that entry's target.

    @property
    def family(self) -> int:
        return socket.AF_INET6 if ":" in self.address else socket.AF_INET

    def is_known_to_be_open(self) -> bool:
        with suppress(OSError):
            return self.link is not None and os.readlink(self.link[0]) == self.link[1]  # noqa: PTH115
        return False


def sockets_of(pids: Iterable[int]) -> list[Socket]:
    """This blocks."""
    found: list[Socket] = []
    tables: dict[int | None, dict[str, tuple[str, int]]] = {}
    for pid in pids:
        with suppress(OSError, psutil.Error):
            found += _from_proc(pid, tables) if sys.platform == "linux" else _from_psutil(pid)
    return found


def _from_psutil(pid: int) -> Iterator[Socket]:
    for each in psutil.Process(pid).net_connections("tcp"):
        if each.status == psutil.CONN_LISTEN and each.laddr:
            yield Socket(_LOOPBACK_FOR.get(each.laddr.ip, each.laddr.ip), each.laddr.port, pid)


def _from_proc(pid: int, tables: dict[int | None, dict[str, tuple[str, int]]]) -> Iterator[Socket]:
    """psutil sees only this process's own network."""
    links = {}
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if (target := str(entry.readlink())).startswith("socket:"):
                links[target] = str(entry)
    if not links:
        return
    network = Network.of(pid)
    if (key := network.inode if network else None) not in tables:
        tables[key] = dict(_table(pid))
    for target in links.keys() & tables[key].keys():
        yield Socket(*tables[key][target], pid, network, (links[target], target))


def _table(pid: int) -> Iterator[tuple[str, tuple[str, int]]]:
    for path in filter(Path.exists, (Path(f"/proc/{pid}/net", name) for name in ("tcp", "tcp6"))):
        for fields in map(str.split, path.read_text().splitlines()[1:]):
            if fields[3] == _LISTEN:
                packed, port = fields[1].split(":")
                words = (int(packed[at : at + 8], 16) for at in range(0, len(packed), 8))
                raw = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                address = str(ipaddress.ip_address(raw))
                yield f"socket:[{fields[9]}]", (_LOOPBACK_FOR.get(address, address), int(port, 16))
