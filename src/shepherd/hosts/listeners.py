"""Finds what listens in each workspace on this machine, and connects to that and nothing else."""

import asyncio
import socket
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import psutil

from shepherd.domain.errors import NotFound
from shepherd.domain.workspace_commands import MAX_LISTENERS, Listener
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system import listening, process_marks, process_tree, processes
from shepherd.system.listening import Socket
from shepherd.system.networks import private_namespace

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_SOCKETS_AT_ONCE = 32  # Entering a sandbox's network takes as long as many requests.


class Owner(NamedTuple):
    session_id: str
    command: str  # "" for the agent.


class Listeners:
    def __init__(self) -> None:
        self._found: dict[str, dict[int, Socket]] = {}
        self._spare: dict[str, dict[tuple[int, int], list[socket.socket]]] = {}

    async def find(self, folders: Mapping[Owner, RunFolder]) -> dict[str, list[Listener]]:
        """Search for the sessions that own these folders. Each must come with all of its own."""
        found: dict[str, dict[int, tuple[Owner, Socket]]] = {o.session_id: {} for o in folders}
        for owner, each in await processes.in_thread(lambda: _search(folders)):
            if len(found[owner.session_id]) < MAX_LISTENERS:
                found[owner.session_id].setdefault(each.port, (owner, each))
        for session_id, by_port in found.items():
            if by_port:
                self._found[session_id] = {port: each for port, (_, each) in by_port.items()}
            else:
                self.forget(session_id)
        return {
            session_id: [Listener(port, owner.command) for port, (owner, _) in by_port.items()]
            for session_id, by_port in found.items()
        }

    def knows(self, session_id: str, port: int) -> bool:
        """Say whether the session still has the socket that the last search found on this port."""
        found = self._found.get(session_id, {}).get(port)
        return found is not None and found.is_known_to_be_open()

    async def connect(self, session_id: str, port: int) -> Streams:
        """Connect to what the last search found. Raises NotFound or OSError."""
        if (target := self._found.get(session_id, {}).get(port)) is None:
            raise NotFound(f"Nothing in that workspace listens on port {port}. Start it again.")
        if (network := target.network) is None:
            return await asyncio.open_connection(target.address, port)
        spare = self._spare.setdefault(session_id, {}).setdefault(
            (network.inode, target.family), []
        )
        if not spare:
            family = target.family
            spare += await processes.in_thread(
                lambda: network.new_sockets(family, _SOCKETS_AT_ONCE)
            )
        connection = spare.pop()
        try:
            connection.setblocking(False)
            await asyncio.get_running_loop().sock_connect(connection, (target.address, port))
        except BaseException:
            connection.close()
            raise
        return await asyncio.open_connection(sock=connection)

    def forget(self, session_id: str) -> None:
        self._found.pop(session_id, None)
        for spare in self._spare.pop(session_id, {}).values():
            while spare:
                spare.pop().close()


def _search(folders: Mapping[Owner, RunFolder]) -> list[tuple[Owner, Socket]]:
    owners = dict(_processes(folders))
    found = sorted(listening.sockets_of(owners), key=lambda each: (each.port, each.family))
    return [(owners[each.pid], each) for each in found]


def _processes(folders: Mapping[Owner, RunFolder]) -> Iterator[tuple[int, Owner]]:
    """Yield each owner's processes, but not its sidecar, whose proxies hold the model's key."""
    marks = {process_marks.mark_of(folder.path): owner for owner, folder in folders.items()}
    children: defaultdict[int, list[int]] = defaultdict(list)
    owners: dict[int, Owner] = {}
    sidecars, left_out = {}, set()
    for owner, folder in folders.items():
        if folder.sidecar_is_alive() and (known := folder.processes()):
            sidecars[known.sidecar_pid] = owner
            # The agent's CLI may listen too, as it does to receive a login.
            left_out |= {known.sidecar_pid, *([] if owner.command else [known.child_pid])}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            children[process.ppid()].append(process.pid)
            if process.pid in left_out:  # Reading a mark takes most of a search's time.
                continue
            marked = marks.get(process_tree.mark_on(process) or "")
            # A sandboxed process has no mark, unless it has forged another session's.
            if marked and not private_namespace(process.pid, "pid"):
                owners[process.pid] = marked
    for sidecar_pid, owner in sidecars.items():
        family = [sidecar_pid]
        for pid in family:
            owners.setdefault(pid, owner)
            family += children.pop(pid, ())
    return ((pid, owner) for pid, owner in owners.items() if pid not in left_out)
