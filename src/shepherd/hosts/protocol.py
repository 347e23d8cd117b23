"""The interface of a host, which is a place where agents run."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from shepherd.domain.background import CommandProcess
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.observations import Screen, StatusReport
from shepherd.domain.responses import ExistingFile, SandboxProfile, ScreenText
from shepherd.domain.session import SessionRecord
from shepherd.domain.workspace_commands import Command, CommandResult, Survey
from shepherd.hosts.listeners import Streams
from shepherd.providers.protocol import Provider
from shepherd.sidecar.wire import Record
from shepherd.system.terminal import OutputBuffer


class PollResult(NamedTuple):
    gone: bool = False  # Known to have ended. When in doubt, it is False.
    screen: Screen | None = None
    attended: bool = False


class Viewer(Protocol):
    unread: OutputBuffer

    async def write(self, data: bytes) -> None: ...

    async def resize(self, cols: int, rows: int) -> None: ...

    async def close(self) -> None: ...


class WorkspaceCommands(Protocol):
    """Runs commands beside a session's agent, under its profile and in its network."""

    async def start(self, session: SessionRecord, command: Command, env: dict[str, str]) -> None:
        """Start it on a terminal of its own, in place of any earlier command of that name."""

    async def run(
        self, session: SessionRecord, command: Command, env: dict[str, str], timeout_s: float
    ) -> CommandResult:
        """Run it to its end, with no input. Nothing that it started is left."""

    async def read_output(self, session: SessionRecord, name: str, offset: int) -> bytes:
        """Return more of what a command in `run` has printed. All before ``offset`` has arrived."""

    async def stop(self, session: SessionRecord, name: str) -> None:
        """End it and all that it started, and keep its log."""

    async def remove_all(self, session: SessionRecord) -> None: ...

    async def log(self, session: SessionRecord, name: str) -> str: ...

    async def open_terminal(
        self, session: SessionRecord, name: str, cols: int, rows: int
    ) -> Viewer: ...

    async def survey(self, sessions: Sequence[SessionRecord]) -> dict[str, Survey]:
        """Also give the commands their session's allowlist. A session out of reach is left out."""

    async def connect(self, session: SessionRecord, port: int) -> Streams:
        """Connect to one of the session's own listeners. Raises ShepherdError or OSError."""


class Host(Protocol):
    is_remote: bool  # Its agents run on other machines.

    @property
    def workspace_commands(self) -> WorkspaceCommands: ...

    async def check(self, profile: SandboxProfile, provider: Provider) -> None:
        """Raise ToolFailed if no agent can start here, or Forbidden if none with this profile."""

    def claude_config_dir(self, session: SessionRecord) -> Path | None:
        """Return the agent's private config folder, or None if it shares the user's."""

    def preparing(self, session: SessionRecord) -> AbstractAsyncContextManager[None]:
        """Get ready during the block for a first `start`. If none comes, call `forget`."""

    async def start(self, session: SessionRecord, spec: LaunchSpec) -> None:
        """Start a sidecar. Raises ToolFailed, leaving nothing running."""

    async def stop(self, session: SessionRecord) -> None:
        """End the agent and its child processes. Safe to repeat."""

    async def end_detached(self, session: SessionRecord) -> None:
        """End other processes that the session's runs started, after `stop`. Safe to repeat."""

    async def clear(self, session: SessionRecord) -> str:
        """Clean up after an ended run whose spool is stored, and return its last screen."""

    async def forget(self, session: SessionRecord) -> None:
        """Remove every trace of a session that never started."""

    def report(self, session: SessionRecord) -> StatusReport | None:
        """Return the agent's status file. Cheap enough to call several times a second."""

    async def poll(
        self, sessions: Sequence[SessionRecord], with_screen: Collection[str]
    ) -> dict[str, PollResult]:
        """Poll many agents at once. Raises ToolFailed if their state cannot be determined."""

    async def poll_with_screen(self, session: SessionRecord) -> PollResult:
        """Poll one agent and read its screen, however long that takes. Raises ToolFailed."""

    async def commands(self, session: SessionRecord) -> list[CommandProcess]:
        """List the shell commands that the agent has running. Raises ToolFailed."""

    async def stop_command(self, session: SessionRecord, pid: int) -> None:
        """End one of those commands with all that it started. Any other id is ignored."""

    async def read_file(self, session: SessionRecord, path: str) -> ExistingFile:
        """Read a file as the agent would find it. Raises ToolFailed."""

    async def resolve_paths(self, session: SessionRecord, paths: list[str]) -> list[str]:
        """Return where each path leads on the agent's machine. Raises ToolFailed."""

    def spooled_records(self, session: SessionRecord) -> Iterator[Record]:
        """Yield this run's spool records that can be read without a connection to the sidecar."""

    async def screen_text(self, session: SessionRecord) -> ScreenText: ...

    async def paste(self, session: SessionRecord, text: str) -> None: ...

    async def press(self, session: SessionRecord, keys: Sequence[str]) -> None: ...

    async def share_image(self, session: SessionRecord, image: Path) -> str:
        """Return the path at which the agent can read an image."""

    async def show_hint(self, session: SessionRecord, *, shown: bool) -> None:
        """Show viewers how to detach, in the terminal's last line."""

    async def open_terminal(
        self, session: SessionRecord, cols: int, rows: int, *, passive: bool
    ) -> Viewer:
        """Attach a viewer. A passive one leaves the size of the pane to the others."""
