"""Commands in workspaces on nodes, and tunnels to what listens there."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from shepherd.cluster import node_wire as wire
from shepherd.cluster.node_link import NodeLink
from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.domain.workspace_commands import Command, CommandResult, Survey
from shepherd.hosts.listeners import Streams
from shepherd.hosts.protocol import Viewer
from shepherd.system.background import Background
from shepherd.system.waiting import until_one_ends

_SURVEY_TIMEOUT_S = 5
_SLACK_S = 60


@dataclass(eq=False)
class NodeCommands:
    """A node has its own environment, so that of a shell here is not sent."""

    _background: Background
    _link_of: Callable[[SessionRecord], NodeLink]

    async def start(self, session: SessionRecord, command: Command, env: dict[str, str]) -> None:
        order = wire.StartWorkspaceCommand(command, session.allowed_hosts)
        await self._link_of(session).execute(order)

    async def run(
        self, session: SessionRecord, command: Command, env: dict[str, str], timeout_s: float
    ) -> CommandResult:
        order = wire.RunWorkspaceCommand(command, session.allowed_hosts, timeout_s)
        link = self._link_of(session)
        try:
            return await link.call(order, CommandResult, timeout_s + _SLACK_S)
        except asyncio.CancelledError:
            self._background.spawn(_stop_if_reachable(link, command.name))
            raise

    async def read_output(self, session: SessionRecord, name: str, offset: int) -> bytes:
        return await self._link_of(session).call(wire.ReadOutput(name, offset), bytes)

    async def stop(self, session: SessionRecord, name: str) -> None:
        await self._link_of(session).execute(wire.StopWorkspaceCommand(name))

    async def remove_all(self, session: SessionRecord) -> None:
        with suppress(ToolFailed):  # The job also does this when its agent ends.
            await self._link_of(session).execute(wire.StopWorkspaceCommand(None), _SLACK_S)

    async def log(self, session: SessionRecord, name: str) -> str:
        return await self._link_of(session).call(wire.ReadLog(name), str)

    async def open_terminal(
        self, session: SessionRecord, name: str, cols: int, rows: int
    ) -> Viewer:
        return await self._link_of(session).open_viewer(cols, rows, passive=False, command=name)

    async def survey(self, sessions: Sequence[SessionRecord]) -> dict[str, Survey]:
        surveys = {session.id: Survey() for session in sessions if not session.on_host}

        async def ask(session: SessionRecord) -> None:
            with suppress(ToolFailed):
                link, order = self._link_of(session), wire.SurveyWorkspace(session.allowed_hosts)
                surveys[session.id] = await link.call(order, Survey, _SURVEY_TIMEOUT_S)

        await asyncio.gather(*(ask(session) for session in sessions if session.on_host))
        return surveys

    async def connect(self, session: SessionRecord, port: int) -> Streams:
        link = self._link_of(session)
        number = await link.call(wire.OpenTunnel(port), int)
        near, far = socket.socketpair()
        self._background.spawn(_carry(link, number, await asyncio.open_connection(sock=far)))
        return await asyncio.open_connection(sock=near)


async def _stop_if_reachable(link: NodeLink, name: str) -> None:
    with suppress(ToolFailed, OSError):
        await link.execute(wire.StopWorkspaceCommand(name), _SLACK_S)


async def _carry(link: NodeLink, number: int, streams: Streams) -> None:
    """Each chunk waits for its reply, so a slow end holds up neither the link nor the memory."""
    reader, writer = streams

    async def upload() -> None:
        while data := await reader.read(wire.CHUNK_BYTES):
            await link.execute(wire.WriteTunnel(number, data))

    async def download() -> None:
        while not (chunk := await link.call(wire.ReadTunnel(number), wire.Chunk)).is_end:
            writer.write(chunk.data)
            await writer.drain()

    try:
        with suppress(ToolFailed, OSError):
            await until_one_ends(upload(), download())
        with suppress(ToolFailed, OSError):
            await link.send(wire.CloseTunnel(number))
    finally:
        writer.close()
