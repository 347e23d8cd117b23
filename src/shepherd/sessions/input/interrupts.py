"""Stops what agents are doing, and leaves them at their prompt."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from shepherd.domain import observations as seen
from shepherd.domain.errors import WrongState
from shepherd.domain.events import StatusChanged
from shepherd.domain.poll_rules import view_of
from shepherd.domain.session import SessionRecord
from shepherd.hosts.registry import HostRegistry
from shepherd.providers.claude import keybindings
from shepherd.sessions.input.keys import keys_for
from shepherd.sessions.input.leftover_prompts import LeftoverPrompts
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.status.poller import Poller
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms

_START_TIMEOUT_S = 10
_STOP_TIMEOUT_S = 10
_HALT_ANSWER_TIMEOUT_S = 3
_SETTLE_S = 0.3
_BETWEEN_ESCAPES_S = 1.5  # At the prompt, two Esc presses in a row open the rewind menu.
_UNREAD_ESCAPE_TIMEOUT_S = 30
_MAX_TURNS = 5  # Each prompt that Claude Code has queued starts a turn when the last one ends.
_TURN_ENDINGS = ("interrupted", "finished", "background", "error", "limit")


class Halt(NamedTuple):
    halted: int  # Includes those that are still stopping.
    stopping: list[str]


class _Escape(NamedTuple):
    pressed_at: float
    screen: str | None  # The screen just after the key press. None once the agent has reacted.


@dataclass(eq=False)
class Interrupts:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _poller: Poller
    _hosts: HostRegistry
    _leftovers: LeftoverPrompts

    def __post_init__(self) -> None:
        self._escapes: dict[str, _Escape] = {}
        self._ended_turns: Counter[str] = Counter()
        self._halts = self._background.runner("halt")
        self._events.on(StatusChanged, self._status_changed)

    async def interrupt(self, session: SessionRecord, *, with_subagents: bool = False) -> None:
        """End the turn or, between turns, the sub-agents. An idle agent is left as it is.

        ``with_subagents`` ends both, and the turns that queued prompts would start.
        Raises WrongState unless the agent is seen to stop.
        """
        require_own_terminal(session)
        registry = self._registry
        await registry.until(session, lambda: not _is_starting(session), _START_TIMEOUT_S)
        async with registry.keyboard[session.id]:
            if session.state.ended:
                raise WrongState(f"{session.name} has ended. `shepherd resume` starts it again.")
            if session.state.phase == "starting":  # Esc in a start-up dialog would exit.
                raise WrongState(
                    f"{session.name} has not started yet. Wait, look at it with "
                    "`shepherd attach`, or archive it."
                )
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

    async def _cancel_wait_for_reset(self, session: SessionRecord) -> None:
        """Esc cancels Claude Code's automatic retry, and the new phase cancels Shepherd's."""
        poll = await self._poller.poll_now(session)
        for _ in range(2):  # In vim mode, the first Esc only leaves insert mode.
            await self._hosts.of(session).press(session, _escape_keys(session, poll))
            poll = await self._poller.poll_until(session, _stays_stopped, 2 * _BETWEEN_ESCAPES_S)
            if _stays_stopped(poll):
                self._registry.observe(session, seen.PhaseSeen(at=now_ms(), phase="interrupted"))
                return
        raise WrongState(
            f"{session.name} still waits to continue after its limit resets. Try again, or cancel "
            "that with `shepherd attach`."
        )

    async def _stop_subagents(self, session: SessionRecord) -> None:
        twice = 2 * keys_for(session, keybindings.STOP_SUBAGENTS)  # The second press confirms.
        await self._hosts.of(session).press(session, twice)
        have_stopped = await self._registry.until(
            session, lambda: not session.state.live_subagents, _STOP_TIMEOUT_S
        )
        # Claude Code notifies the main agent that they were stopped, which starts a turn.
        await asyncio.sleep(_SETTLE_S)
        await self._end_turn(session)
        if not have_stopped and session.state.live_subagents:
            raise _has_not_stopped(session)

    async def _end_turn(self, session: SessionRecord) -> bool:
        """Press Esc until the turn has ended, and say whether there was one."""
        poll = await self._poller.poll_now(session)
        if not _in_turn(poll) and session.state.phase != "working":
            return False
        ended_turns, deadline = self._ended_turns[session.id], time.monotonic() + _STOP_TIMEOUT_S
        has_pressed = False
        while self._ended_turns[session.id] == ended_turns and not session.state.ended:
            if has_pressed and not _in_turn(poll):
                await asyncio.sleep(_SETTLE_S)  # A turn that has only just begun looks the same.
                if not _in_turn(await self._poller.poll_now(session)):
                    if session.state.phase == "working":
                        interrupted = seen.PhaseSeen(at=now_ms(), phase="interrupted")
                        self._registry.observe(session, interrupted)
                    break
            elif not has_pressed and not _in_turn(poll) and session.state.phase != "working":
                break
            elif time.monotonic() > deadline:
                raise _has_not_stopped(session)
            # Never press Esc again into a new dialog.
            elif not has_pressed or view_of(poll) == "working":
                has_pressed = await self._press_escape(session, poll) or has_pressed
            await asyncio.sleep(0.05)
            poll = await self._poller.poll_now(session)
        if last := self._escapes.get(session.id):
            self._escapes[session.id] = last._replace(screen=None)
        await asyncio.sleep(_SETTLE_S)
        if not session.state.ended:
            await self._leftovers.clear(session, await self._poller.poll_now(session))
        return True

    async def _press_escape(self, session: SessionRecord, poll: seen.Polled) -> bool:
        """Press Esc unless the last one is recent or unread, and say whether it was pressed.

        One Esc may not be enough: in vim mode, the first only leaves insert mode. A change on the
        screen shows that the agent has read the last Esc.
        """
        host, last = self._hosts.of(session), self._escapes.get(session.id)
        if last and (since_s := time.monotonic() - last.pressed_at) < _UNREAD_ESCAPE_TIMEOUT_S:
            if since_s < _BETWEEN_ESCAPES_S:
                return False
            if last.screen == (await host.screen_text(session))["text"]:
                return False
            # The agent may have only just read the key, so poll again before pressing.
            if last.screen is not None:
                almost_due = time.monotonic() - _BETWEEN_ESCAPES_S + 2 * _SETTLE_S
                self._escapes[session.id] = _Escape(almost_due, None)
                return False
        self._leftovers.expect(session)
        await host.press(session, _escape_keys(session, poll))
        self._escapes[session.id] = pressed = _Escape(time.monotonic(), None)
        screen = (await host.screen_text(session))["text"]
        self._escapes[session.id] = pressed._replace(screen=screen)
        return True

    def _status_changed(self, event: StatusChanged) -> None:
        if event.data["reason"] in _TURN_ENDINGS:
            self._ended_turns[event.session.id] += 1


def _escape_keys(session: SessionRecord, poll: seen.Polled) -> keybindings.Keys:
    """Return Esc, or the keys that the user has bound in its place."""
    in_dialog = view_of(poll) == "dialog" or (poll.screen and poll.screen.limit_menu)
    return keys_for(session, keybindings.CANCEL_DIALOG if in_dialog else keybindings.INTERRUPT)


def _stays_stopped(poll: seen.Polled) -> bool:
    screen = poll.screen
    return screen is not None and not (screen.goes_on_by_itself or screen.limit_menu)


def _in_turn(poll: seen.Polled) -> bool:
    return view_of(poll) in ("working", "dialog")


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


def _has_not_stopped(session: SessionRecord) -> WrongState:
    return WrongState(
        f"{session.name} has not stopped after {_STOP_TIMEOUT_S} s. Try again, look at it with "
        "`shepherd attach`, or end it with `shepherd archive`."
    )
