"""Stops what agents are doing, and leaves them at their prompt."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.providers import registry as providers
from shepherd.sessions.input.agents import Agents
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.system.background import Background

_START_TIMEOUT_S = 10
_HALT_ANSWER_TIMEOUT_S = 3


class Halt(NamedTuple):
    halted: int  # Includes those that are still stopping.
    stopping: list[str]


@dataclass(eq=False)
class Interrupts:
    _background: Background
    _registry: SessionRegistry
    _agents: Agents

    def __post_init__(self) -> None:
        self._halts = self._background.runner("halt")

    async def interrupt(self, session: SessionRecord, *, with_subagents: bool = False) -> None:
        """End the turn or, between turns, the sub-agents. An idle agent is left as it is.

        ``with_subagents`` ends both, and the turns that queued prompts would start.
        Raises WrongState unless the agent is seen to stop.
        """
        require_own_terminal(session)
        registry = self._registry
        await registry.until(session, lambda: not _is_starting(session), _START_TIMEOUT_S)
        async with registry.keyboard[session.id]:
            if session.state.asleep or session.state.waking_to:
                return
            if session.state.ended:
                raise WrongState(f"{session.name} has ended. `shepherd resume` starts it again.")
            shows_its_start = not session.definition or session.definition.tells_turn_ends
            if session.state.phase == "starting" and shows_its_start:  # Esc in a dialog would exit.
                raise WrongState(
                    f"{session.name} has not started yet. Wait, look at it with "
                    "`shepherd attach`, or archive it."
                )
            await providers.of(session).interrupt(self._agents.of(session), with_subagents)

    async def halt(self) -> Halt:
        """Interrupt every running agent at once.

        This returns within a few seconds. Agents that are slow, starting or out of reach are
        still stopped afterwards.
        """
        running = [s for s in self._registry.listed() if s.workspace and _is_running(s)]
        tasks = {s.id: self._halts.start(s.id, partial(self._halt, s)) for s in running}
        if reachable := [tasks[session.id] for session in running if _can_receive_keys(session)]:
            await asyncio.wait(reachable, timeout=_HALT_ANSWER_TIMEOUT_S)
        stopping = [key for key, task in tasks.items() if not task.done()]
        stopped = [t for t in tasks.values() if t.done() and not t.cancelled() and t.result()]
        return Halt(len(stopped) + len(stopping), stopping)

    async def _halt(self, session: SessionRecord) -> None:
        run = session.run
        await self._registry.until(session, lambda: _can_receive_keys(session), None)
        if session.run == run:
            await self.interrupt(session, with_subagents=True)


def _is_starting(session: SessionRecord) -> bool:
    return session.state.status.reason == "starting"


def _can_receive_keys(session: SessionRecord) -> bool:
    state = session.state
    is_starting = _is_starting(session) or (state.phase == "starting" and state.stalled)
    is_unreachable = session.host_note or state.catching_up or is_starting
    return state.ended or not is_unreachable


def _is_running(session: SessionRecord) -> bool:
    """Say whether the agent is working, even if a request from Shepherd shows it as blocked."""
    state = session.state
    works = state.phase == "working" and not any(r.is_from_agent for r in state.requests)
    return works or state.status.kind == "running" or state.stalled
