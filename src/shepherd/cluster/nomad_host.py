"""Agents on a cluster's nodes, each reached through the link that its job has opened."""

import asyncio
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from shepherd.cluster import node_wire as wire
from shepherd.cluster.node_commands import NodeCommands
from shepherd.cluster.node_link import NodeLink
from shepherd.domain.background import CommandProcess
from shepherd.domain.errors import BadInput, OutOfReach
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.observations import StatusReport
from shepherd.domain.responses import ExistingFile, SandboxProfile, ScreenText
from shepherd.domain.session import SessionRecord
from shepherd.home import Home
from shepherd.hosts.protocol import PollResult, Viewer
from shepherd.providers import features
from shepherd.providers.protocol import Provider
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.conversation_copies import ON_SERVER
from shepherd.sidecar.run_folder import RunFolder
from shepherd.sidecar.wire import Record
from shepherd.system.background import Background

_POLL_TIMEOUT_S = 0.5  # The longest that a poll waits for a node.
_KEYS_TIMEOUT_S = 10


@dataclass(eq=False)
class NomadHost:
    _background: Background
    _home: Home
    _sandboxes: Sandboxes
    _env: Mapping[str, str]
    _enabled: bool
    is_remote = True

    def __post_init__(self) -> None:
        self.links: dict[tuple[str, int], NodeLink] = {}  # By session and run.
        self.workspace_commands = NodeCommands(self._background, self.link_of)
        self._screen_polls = self._background.runner("screens on nodes")

    def link_of(self, session: SessionRecord) -> NodeLink:
        if link := self.links.get((session.id, session.run)):
            return link
        raise OutOfReach(session.node)

    async def check(self, profile: SandboxProfile, provider: Provider) -> None:
        """Check the server's settings. A node's sandbox support is known only after placement."""
        if not self._enabled:
            raise BadInput(
                "This server has no cluster. Set SHEPHERD_NOMAD=1 and SHEPHERD_INGRESS_URL, and "
                "restart it; docs/nomad.md has the steps."
            )
        self._sandboxes.check_escape_risk(profile)
        features.nodes_of(provider).check(self._env)
        if profile != "trusted":
            self._sandboxes.model_access(provider)

    def claude_config_dir(self, session: SessionRecord) -> Path:
        """Return the local folder that holds copies of the transcripts."""
        return self._sandboxes.config_dir(session)

    def transcripts_dir(self, session: SessionRecord) -> Path:
        return self.claude_config_dir(session) / ON_SERVER

    def preparing(self, session: SessionRecord) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def start(self, session: SessionRecord, spec: LaunchSpec) -> None:
        fields = msgspec.structs.asdict(msgspec.structs.replace(spec, env={}))
        await self.link_of(session).execute(wire.Start(fields, session.allowed_hosts))

    async def stop(self, session: SessionRecord) -> None:
        """Do nothing: `RemoteRuns.release` stops the agent, since the node may be unreachable."""

    async def end_detached(self, session: SessionRecord) -> None:
        """Do nothing: the job ends detached processes at the end of each run."""

    async def clear(self, session: SessionRecord) -> str:
        return self._last_screen(session)

    async def forget(self, session: SessionRecord) -> None:
        shutil.rmtree(self._home.runs / session.id, ignore_errors=True)

    def report(self, session: SessionRecord) -> StatusReport | None:
        link = self.links.get((session.id, session.run))
        return link.seen.report if link else None

    async def poll(
        self, sessions: Sequence[SessionRecord], with_screen: Collection[str]
    ) -> dict[str, PollResult]:
        """Poll the screens. This never reports an agent as gone: its job or Nomad does that."""
        seen: dict[str, PollResult] = {}

        async def look_at(session_id: str, link: NodeLink) -> None:
            seen[session_id] = (await link.call(wire.LookAt(), PollResult))._replace(gone=False)

        asked = []
        for session in (session for session in sessions if session.id in with_screen):
            link = self.links.get((session.id, session.run))
            # Skip a node whose last reply is still pending.
            if link and link not in self._screen_polls:
                asked.append(self._screen_polls.start(link, partial(look_at, session.id, link)))
        if asked:
            await asyncio.wait(asked, timeout=_POLL_TIMEOUT_S)
        return {session.id: seen.get(session.id, PollResult()) for session in sessions}

    async def poll_with_screen(self, session: SessionRecord) -> PollResult:
        result = await self.link_of(session).call(wire.LookAt(), PollResult, _KEYS_TIMEOUT_S)
        return result._replace(gone=False)

    async def commands(self, session: SessionRecord) -> list[CommandProcess]:
        return await self.link_of(session).call(wire.ListCommands(), list[CommandProcess])

    async def stop_command(self, session: SessionRecord, pid: int) -> None:
        await self.link_of(session).execute(wire.StopCommand(pid))

    async def read_file(self, session: SessionRecord, path: str) -> ExistingFile:
        return await self.link_of(session).call(wire.ReadFile(path), ExistingFile)

    async def resolve_paths(self, session: SessionRecord, paths: list[str]) -> list[str]:
        return await self.link_of(session).call(wire.ResolvePaths(paths), list[str])

    def spooled_records(self, session: SessionRecord) -> Iterator[Record]:
        return iter(())

    async def screen_text(self, session: SessionRecord) -> ScreenText:
        if session.on_host and session.placement and session.placement.path:
            return await self.link_of(session).call(wire.ReadScreen(), ScreenText, _KEYS_TIMEOUT_S)
        return {"text": self._last_screen(session), "cols": None, "rows": None}

    async def paste(self, session: SessionRecord, text: str) -> None:
        await self.link_of(session).execute(wire.Paste(text), _KEYS_TIMEOUT_S)

    async def share_image(self, session: SessionRecord, image: Path) -> str:
        with image.open("rb") as file:
            return await self.link_of(session).put("images", os.fsencode(image.name), file)

    async def press(self, session: SessionRecord, keys: Sequence[str]) -> None:
        await self.link_of(session).execute(wire.Press(list(keys)), _KEYS_TIMEOUT_S)

    async def show_hint(self, session: SessionRecord, *, shown: bool) -> None:
        await self.link_of(session).send(wire.ShowHint(shown))

    async def open_terminal(
        self, session: SessionRecord, cols: int, rows: int, *, passive: bool
    ) -> Viewer:
        return await self.link_of(session).open_viewer(cols, rows, passive=passive)

    def _last_screen(self, session: SessionRecord) -> str:
        last = RunFolder(self._home.runs / session.id).last_screen
        return last.read_text("utf-8") if last.exists() else ""
