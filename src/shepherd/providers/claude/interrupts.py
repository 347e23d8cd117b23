"""Stops Claude Code's turn and its sub-agents with key presses."""

import asyncio
import time
from typing import NamedTuple

from shepherd.domain import observations as seen
from shepherd.domain.errors import NotStopped, WrongState
from shepherd.domain.poll_rules import view_of
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import keybindings
from shepherd.providers.claude.keybindings import keys_of
from shepherd.providers.claude.leftover_prompts import LeftoverPrompts
from shepherd.providers.protocol import STOP_TIMEOUT_S, Agent
from shepherd.system.clock import now_ms

_SETTLE_S = 0.3
_BETWEEN_ESCAPES_S = 1.5  # At the prompt, two Esc presses in a row open the rewind menu.
_UNREAD_ESCAPE_TIMEOUT_S = 30
_MAX_TURNS = 5  # Each prompt that Claude Code has queued starts a turn when the last one ends.


class _Escape(NamedTuple):
    pressed_at: float
    screen: str | None  # The screen just after the key press. None once the agent has reacted.


class Interrupter:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._leftovers = agent, agent.memory(LeftoverPrompts)
        self._escape: _Escape | None = None

    async def interrupt(self, *, with_subagents: bool) -> None:
        session = self._agent.session
        if session.state.phase == "limit":
            await self._cancel_wait_for_reset(session)
            return
        had_turn = await self._end_turn(session)
        if (with_subagents or not had_turn) and session.state.live_subagents:
            await self._stop_subagents(session)
        elif not had_turn and session.state.status.reason == "background":
            raise WrongState(
                f"{session.name} only waits for background work, which no key stops. "
                "Send it a message, or use `shepherd attach`."
            )
        for _ in range(_MAX_TURNS if with_subagents else 0):
            if not await self._end_turn(session):
                break

    async def _cancel_wait_for_reset(self, session: SessionRecord) -> None:
        """Esc cancels Claude Code's automatic retry, and the new phase cancels Shepherd's."""
        poll = await self._agent.poll_now()
        for _ in range(2):  # In vim mode, the first Esc only leaves insert mode.
            await self._agent.press(_escape_keys(session, poll))
            poll = await self._agent.poll_until(_stays_stopped, 2 * _BETWEEN_ESCAPES_S)
            if _stays_stopped(poll):
                self._agent.observe(seen.PhaseSeen(at=now_ms(), phase="interrupted"))
                return
        raise WrongState(
            f"{session.name} still waits to continue after its limit resets. Try again, or cancel "
            "that with `shepherd attach`."
        )

    async def _stop_subagents(self, session: SessionRecord) -> None:
        twice = 2 * keys_of(session, keybindings.STOP_SUBAGENTS)  # The second press confirms.
        await self._agent.press(twice)
        have_stopped = await self._agent.until(
            lambda: not session.state.live_subagents, STOP_TIMEOUT_S
        )
        # Claude Code notifies the main agent that they were stopped, which starts a turn.
        await asyncio.sleep(_SETTLE_S)
        await self._end_turn(session)
        if not have_stopped and session.state.live_subagents:
            raise NotStopped(session.name, STOP_TIMEOUT_S)

    async def _end_turn(self, session: SessionRecord) -> bool:
        """Press Esc until the turn has ended, and say whether there was one."""
        poll = await self._agent.poll_now()
        if not _in_turn(poll) and session.state.phase != "working":
            return False
        ended_turns, deadline = self._agent.ended_turns, time.monotonic() + STOP_TIMEOUT_S
        has_pressed = False
        while self._agent.ended_turns == ended_turns and not session.state.ended:
            if has_pressed and not _in_turn(poll):
                await asyncio.sleep(_SETTLE_S)  # A turn that has only just begun looks the same.
                if not _in_turn(await self._agent.poll_now()):
                    if session.state.phase == "working":
                        interrupted = seen.PhaseSeen(at=now_ms(), phase="interrupted")
                        self._agent.observe(interrupted)
                    break
            elif not has_pressed and not _in_turn(poll) and session.state.phase != "working":
                break
            elif time.monotonic() > deadline:
                raise NotStopped(session.name, STOP_TIMEOUT_S)
            # Never press Esc again into a new dialog.
            elif not has_pressed or view_of(poll) == "working":
                has_pressed = await self._press_escape(session, poll) or has_pressed
            await asyncio.sleep(0.05)
            poll = await self._agent.poll_now()
        if last := self._escape:
            self._escape = last._replace(screen=None)
        await asyncio.sleep(_SETTLE_S)
        if not session.state.ended:
            await self._leftovers.clear(await self._agent.poll_now())
        return True

    async def _press_escape(self, session: SessionRecord, poll: seen.Polled) -> bool:
        """Press Esc unless the last one is recent or unread, and say whether it was pressed.

        One Esc may not be enough: in vim mode, the first only leaves insert mode. A change on the
        screen shows that the agent has read the last Esc.
        """
        last = self._escape
        if last and (since_s := time.monotonic() - last.pressed_at) < _UNREAD_ESCAPE_TIMEOUT_S:
            if since_s < _BETWEEN_ESCAPES_S:
                return False
            if last.screen == (await self._agent.screen_text())["text"]:
                return False
            # The agent may have only just read the key, so poll again before pressing.
            if last.screen is not None:
                almost_due = time.monotonic() - _BETWEEN_ESCAPES_S + 2 * _SETTLE_S
                self._escape = _Escape(almost_due, None)
                return False
        self._leftovers.expect()
        await self._agent.press(_escape_keys(session, poll))
        self._escape = pressed = _Escape(time.monotonic(), None)
        screen = (await self._agent.screen_text())["text"]
        self._escape = pressed._replace(screen=screen)
        return True


def _escape_keys(session: SessionRecord, poll: seen.Polled) -> keybindings.Keys:
    """Return Esc, or the keys that the user has bound in its place."""
    in_dialog = view_of(poll) == "dialog" or (poll.screen and poll.screen.limit_menu)
    return keys_of(session, keybindings.CANCEL_DIALOG if in_dialog else keybindings.INTERRUPT)


def _stays_stopped(poll: seen.Polled) -> bool:
    screen = poll.screen
    return screen is not None and not (screen.goes_on_by_itself or screen.limit_menu)


def _in_turn(poll: seen.Polled) -> bool:
    return view_of(poll) in ("working", "dialog")
