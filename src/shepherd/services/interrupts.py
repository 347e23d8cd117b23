"""Stops what agents are doing, and leaves them at their prompt."""

import asyncio
import time

from shepherd.claude import input_box
from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.poll_rules import view_of
from shepherd.domain.session import SessionRecord
from shepherd.hosts.every import Hosts
from shepherd.services.poller import Poller
from shepherd.services.supervisor import Supervisor, require_own_terminal
from shepherd.tools.clock import now_ms

_START_PATIENCE_S = 10
_STOP_PATIENCE_S = 3
_DRAFT_RETURNS_WITHIN_S = 0.3
_BETWEEN_ESCAPES_S = 1.5  # At the prompt, two in a row open the rewind menu.


class Interrupts:
    def __init__(self, supervisor: Supervisor, poller: Poller, hosts: Hosts) -> None:
        self._supervisor, self._poller, self._hosts = supervisor, poller, hosts
        self._escaped_at: dict[str, float] = {}

    async def interrupt(self, session: SessionRecord, *, with_subagents: bool = False) -> None:
        """End the turn or, between turns, the sub-agents. An idle agent is left as it is."""
        require_own_terminal(session)
        supervisor = self._supervisor
        await supervisor.until(
            session, lambda: session.state.status[1] != "starting", _START_PATIENCE_S
        )
        async with supervisor.keyboard[session.id]:
            if session.state.ended:
                raise WrongState(f"{session.name} has ended. `shepherd resume` starts it again.")
            if session.state.phase == "starting":  # Esc in a start-up dialog would exit.
                raise WrongState(f"{session.name} has not started yet. Wait, or archive it.")
            if session.state.phase == "limit":  # Esc calls off its going on, and this ours.
                await self._hosts.of(session).press(session, input_box.INTERRUPT)
                supervisor.observe(session, seen.PhaseSeen(at=now_ms(), phase="interrupted"))
                return
            had_turn = await self._end_turn(session)
            if (with_subagents or not had_turn) and session.state.live_subagents:
                await self._hosts.of(session).press(session, input_box.STOP_BACKGROUND_AGENTS)
                # The main agent is told that they were stopped, which starts a turn.
                await supervisor.until(
                    session, lambda: not session.state.live_subagents, _STOP_PATIENCE_S
                )
                await self._end_turn(session)
            elif not had_turn and session.state.status[1] == "background":
                raise WrongState(
                    f"{session.name} only waits for background work, which no key stops. "
                    "Send it a message, or use `shepherd attach`."
                )

    async def halt(self) -> int:
        """Interrupt every running agent, and return how many were."""

        async def halted(session: SessionRecord) -> bool:
            try:
                await self.interrupt(session, with_subagents=True)
            except ShepherdError:
                return False
            return True

        running = [
            session
            for session in self._supervisor.listed()
            if session.state.status[0] == "running" or session.state.stalled
        ]
        return sum(await asyncio.gather(*map(halted, running)))

    async def _end_turn(self, session: SessionRecord) -> bool:
        """Press Esc if there is a turn to end. That may end by itself before the key arrives."""
        since_s = time.monotonic() - self._escaped_at.pop(session.id, 0)
        await asyncio.sleep(_BETWEEN_ESCAPES_S - since_s)
        before = await self._poller.look_now(session)
        if not _in_turn(before) and session.state.phase != "working":
            return False
        await self._hosts.of(session).press(session, input_box.INTERRUPT)
        self._escaped_at[session.id] = time.monotonic()
        deadline = time.monotonic() + _STOP_PATIENCE_S
        while _in_turn(await self._poller.look_now(session)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        await asyncio.sleep(_DRAFT_RETURNS_WITHIN_S)
        after = await self._poller.look_now(session)
        if _in_turn(after):
            return True
        if session.state.phase == "working":
            self._supervisor.observe(session, seen.PhaseSeen(at=now_ms(), phase="interrupted"))
        # Before any output, Esc puts the prompt back in the box, where it would hold up messages.
        if before.screen and before.screen.draft == "" and after.screen and after.screen.draft:
            await self._hosts.of(session).press(session, input_box.CLEAR_DRAFT)
        return True


def _in_turn(poll: seen.Polled) -> bool:
    return view_of(poll) in ("working", "dialog")
