"""The part of a provider that runs in the sidecar, if its CLI is followed by hooks."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from shepherd.domain.launch import LaunchSpec


class ReceivedHook(NamedTuple):
    body: bytes  # As it is to be spooled.
    is_request: bool  # The CLI waits for an answer.
    subagent_id: str | None
    starts_subagent: bool
    ends_subagent: bool
    ends_turn: bool
    needs_approval: bool  # It announces a call that may change files.


class HookSidecar(Protocol):
    """What a sidecar offers its `HookDriver`."""

    spec: LaunchSpec
    env: dict[str, str]
    cut_off: bool

    def run_child(
        self, command: Callable[[str], tuple[list[str], dict[str, str]]], stdin: str | None
    ) -> Awaitable[int]:
        """``command`` is given the sidecar's address, and returns an argv and an environment."""

    def signal(self, number: int) -> None: ...


class HookDriver(Protocol):
    """Runs in the sidecar, where it starts the CLI and reads its hooks."""

    config_dir: Path
    is_probing: bool  # The running child only tests that hooks arrive.

    async def run(self) -> tuple[int, str]:
        """Return the exit code and, if the agent was not started, the reason."""

    def read(self, sent: bytes) -> ReceivedHook | None:
        """Return None for a probe's hook. Raises BadInput or TooLarge."""

    def note_unsigned_hook(self) -> None: ...

    def refusal(self) -> bytes:
        """Return the response that stops a tool call."""

    def limits_in(self, status_line: bytes) -> object:
        """Return something that changes when the plan's limits do."""
