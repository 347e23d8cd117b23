"""Watches the commands that agents leave running, and stops one for the user."""

import logging
import time
from dataclasses import dataclass
from functools import partial

from shepherd.domain.background import QuietTimer, identify
from shepherd.domain.errors import NotFound, ShepherdError, WrongState
from shepherd.domain.observations import CommandsSeen
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line, without_mentions
from shepherd.hosts.registry import HostRegistry
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

_EVERY_S = 0.5
_AWAITED_EVERY_S = 2  # The polling interval for commands that an agent waits for.
_QUIET_EVERY_S = 10  # No hook reports a command that the user stops in the terminal.


@dataclass
class _Watch:
    turn_ended_at: int
    timer: QuietTimer
    due_at: float = 0


@dataclass(eq=False)
class BackgroundCommands:
    _background: Background
    _registry: SessionRegistry
    _hosts: HostRegistry
    _outbox: Outbox
    _quiet_after_s: float

    def __post_init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._checks = self._background.runner("background commands")
        self._background.add_loop(Periodic("background commands", self._step, _EVERY_S))

    async def stop(self, session: SessionRecord, command_id: str) -> None:
        """Raise NotFound if the agent has no such command running."""
        require_own_terminal(session)
        if command_id not in (command.id for command in session.state.commands):
            raise NotFound(
                f"{session.name} has no background command `{one_line(command_id)}`. "
                "It may have ended; `shepherd background` lists those that run."
            )
        features.require(providers.of(session), "stopCommands")
        host = self._hosts.of(session)
        running = identify(session.state.commands, await host.commands(session))
        process = next((p for command, p in running.items() if command.id == command_id), None)
        if process is None:
            raise WrongState(
                f"No process of {session.name} runs that command. If it has not just ended, "
                "stop it in the agent's terminal with /tasks."
            )
        # Claude Code tells the agent only that the command failed, which invites a restart.
        self._outbox.enqueue(
            session,
            f"I am stopping your background command {without_mentions(one_line(command_id))} on "
            "purpose. Do not start it again unless I ask for it.",
        )
        await host.stop_command(session, process.pid)
        left = tuple(command for command in session.state.commands if command.id != command_id)
        self._registry.observe(session, CommandsSeen(at=now_ms(), running=left, quiet=False))

    async def _step(self) -> None:
        """Check each session in a separate task, so that a slow node delays no other session."""
        now, earlier = time.monotonic(), self._watches
        self._watches = {}
        for session in filter(self._only_runs_commands, self._registry.sessions.values()):
            watch, turn_ended_at = earlier.get(session.id), session.state.phase_at
            if watch is None or watch.turn_ended_at != turn_ended_at:
                watch = _Watch(turn_ended_at, QuietTimer(now, self._quiet_after_s))
            self._watches[session.id] = watch
            if now >= watch.due_at:
                self._checks.start(session.id, partial(self._check_commands, session, watch))

    def _only_runs_commands(self, session: SessionRecord) -> bool:
        """Use the agent's status file, since only it distinguishes commands from sub-agents."""
        state = session.state
        if state.view != "background" or state.phase in ("starting", "working"):
            return False
        if not session.on_host or state.ended or state.catching_up:
            return False
        report = self._hosts.of(session).report(session)
        return report is not None and report.view == "background"

    async def _check_commands(self, session: SessionRecord, watch: _Watch) -> None:
        try:
            processes = await self._hosts.of(session).commands(session)
        except ShepherdError as error:  # For example, the node runs an older Shepherd.
            log.debug("Could not list the commands of session %s: %s", session.id, error)
            processes = []
        finally:
            is_awaited = session.state.phase == "finished" and session.state.tasks
            watch.due_at = time.monotonic() + (_AWAITED_EVERY_S if is_awaited else _QUIET_EVERY_S)
        if self._only_runs_commands(session) and session.state.phase_at == watch.turn_ended_at:
            running = identify(session.state.commands, processes)
            quiet = watch.timer.is_quiet(list(running.values()), time.monotonic())
            # The agent says that something runs, so an empty list means that we cannot see it.
            observation = CommandsSeen(at=now_ms(), running=tuple(running) or None, quiet=quiet)
            self._registry.observe(session, observation)
