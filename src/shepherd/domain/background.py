"""Identifies the commands that an agent leaves running, and decides when they are idle.

An agent that is waiting for a build counts as working. One that has left a dev server running does
not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from shepherd.domain.observations import Command

SERVER_QUIET_AFTER_S = 10
_BUSY_CPU_SHARE = 0.1
_Text = Annotated[str, Meta(max_length=2_000)]  # A node's reply is as untrusted as its agent.


class CommandProcess(Struct, frozen=True, kw_only=True):
    """The shell of a background command, together with all that it has started."""

    pid: int
    task_id: _Text | None = None  # None for a monitor, whose process does not reveal it.
    command: _Text | None = None  # None if the shell's script has a form that we do not know.
    listens: bool = False  # Whether it listens on a TCP port.
    output_bytes: int = 0
    cpu_s: float = 0


def identify(
    known: Sequence[Command], processes: Sequence[CommandProcess]
) -> dict[Command, CommandProcess]:
    """Pair the running commands with their processes, including those that no hook reported."""
    found = {}
    unmatched = {command.id: command for command in known}
    for process in sorted(processes, key=lambda process: process.task_id is None):
        same_text = (c.id for c in unmatched.values() if c.command == process.command)
        command_id = process.task_id or next(same_text, f"pid-{process.pid}")
        if command := unmatched.pop(command_id, None):
            found[command] = process
        elif process.command:
            found[Command(command_id, process.command)] = process
    place = {command: number for number, command in enumerate(known)}
    return dict(sorted(found.items(), key=lambda pair: place.get(pair[0], len(place))))


@dataclass
class QuietTimer:
    """Tracks the activity of an agent's commands after a turn ends. Times are in seconds."""

    started_at: float
    quiet_after_s: float
    _active_at: float = 0
    _sampled_at: float = 0
    _last: dict[int, CommandProcess] = field(default_factory=dict)

    def is_quiet(self, processes: Sequence[CommandProcess], now: float) -> bool:
        """Take a sample, and say whether the commands have been idle for long enough."""
        # A server that never stops logging would otherwise keep its agent running for ever.
        servers_count = now - self.started_at < self.quiet_after_s
        if any(self._is_active(p, now) for p in processes if servers_count or not p.listens):
            self._active_at = now
        self._last, self._sampled_at = {process.pid: process for process in processes}, now
        wait_s = self.quiet_after_s
        if any(process.listens for process in processes):
            wait_s = min(wait_s, SERVER_QUIET_AFTER_S)
        return now - max(self._active_at, self.started_at) >= wait_s

    def _is_active(self, process: CommandProcess, now: float) -> bool:
        last = self._last.get(process.pid)
        if last is None:
            return False
        computes = process.cpu_s - last.cpu_s > _BUSY_CPU_SHARE * (now - self._sampled_at)
        return computes or process.output_bytes != last.output_bytes
