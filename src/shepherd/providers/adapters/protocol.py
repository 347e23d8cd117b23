"""The interface of an adapter, and what its sidecar offers it."""

import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from shepherd.domain.orders import Send
from shepherd.domain.responses import Effort, Json, PermissionMode
from shepherd.domain.rewinds import ConversationSource
from shepherd.providers.adapters.reports import Reply, Report

MAX_MESSAGE_BYTES = 64 * 1024 * 1024

# Given the sidecar's address as the child will reach it, returns an argv and an environment.
Command = Callable[[str], tuple[list[str], dict[str, str]]]


class Options(Struct, kw_only=True):
    prompt: str  # Empty if there is none, or if the agent has had it.
    conversation_id: str | None  # The one to resume.
    was_prompted: bool  # So the user must be told if that conversation is gone.
    model: str | None
    effort: Effort | None
    mode: PermissionMode | None
    args: list[str]
    subfolder: str = ""  # Where the agent runs, below the top of its workspace.
    may_load_repo_files: bool = False  # The user has agreed to the provider's `repo_files`.
    copy_of: ConversationSource | None = None  # The adapter starts with a copy of this.


class McpAccess(NamedTuple):
    """How a lead agent reaches Shepherd's MCP tools."""

    path: str  # It follows the sidecar's address.
    token: str


class Process(Protocol):
    async def wait(self) -> int: ...

    async def end(self) -> None: ...


class ControlSocket(Protocol):
    async def send(self, text: str) -> None: ...

    def messages(self) -> AsyncIterator[str]: ...


class Sidecar(Protocol):
    executable: str
    env: dict[str, str]
    cwd: Path
    sandboxed: bool  # The agent can then write its config folder, so follow no link in it.
    control_token: str
    mcp: McpAccess | None

    async def start(
        self, command: Command, *, is_agent: bool, stdio: socket.socket | None = None
    ) -> Process:
        """Start a program under the session's profile, on the terminal or else on ``stdio``.

        Each gets a sandbox of its own. The one that ``is_agent`` runs the agent's commands.
        """

    async def accept_control(self) -> ControlSocket:
        """Wait for the one WebSocket to the sidecar's address that has the control token."""

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """An error in the work counts as the loss of the channel."""

    def report(self, report: Report) -> None: ...

    def ask(self, report: Report, pass_on: Callable[[Reply], None]) -> int:
        """Open a request, and return its number. ``pass_on`` is called at most once."""

    def close(self, hold: int, *, answered: bool) -> None:
        """Close a request. It is ``answered`` only if the CLI took the user's reply."""

    def lose_channel(self, why: str) -> None:
        """Hand the status over to polling for the rest of this run."""


class Adapter(Protocol):
    async def run(self) -> int:
        """Run the CLI to its end, and return its exit code. Nothing that it started is left.

        Raise Forbidden, with the remedy, if the CLI must not be started.
        """

    async def send(self, message: Send) -> None:
        """Later, report a `prompt` or a `refusal` with the message's id."""

    async def interrupt(self, with_subagents: bool) -> None: ...


AdapterFactory = Callable[[Sidecar, Json], Adapter]  # It gets the `Options` as JSON.
