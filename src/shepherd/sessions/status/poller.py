"""Polling: covers what no hook reports, and notices agents that have gone."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.events import TurnEnded
from shepherd.domain.observations import Polled, StatusReport
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState
from shepherd.hosts.protocol import PollResult
from shepherd.hosts.registry import HostRegistry
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

T = TypeVar("T")

_TICK_S = 0.4
_QUIET_MS = 1_000
# After this long without a change, the poll rules can conclude nothing new from a view.
_STABLE_AFTER_MS = 12_000
_SLOW_EVERY = 3  # Ticks between reads of a screen on which nothing urgent can appear.
_SLOW_SCREENS = 25  # The most screens of working agents read in one tick, in rotation.
# Ticks between liveness checks of agents whose sidecar is disconnected. A connected sidecar shows
# that its agent is alive.
_UNLINKED_EVERY = 6
_FULL_CHECK_EVERY = 30
_BATCH_SIZE = 100  # Sessions polled before yielding to the event loop.
_STOP_WATCH_S = 3  # After a Stop event, the agent is watched closely for this long.
_MAX_STOP_WATCHES = 4  # Each runs tmux by itself. Any more agents share the next ordinary poll.
_STOP_WATCH_EVERY_S = 0.03
_REAP_AT_START_TIMEOUT_S = 3


class _PollState:
    """What polling remembers of one run."""

    def __init__(self, session: SessionRecord, at: int) -> None:
        self.run, self.state, self.changed_at = session.run, session.state, at
        self.report: StatusReport | None = None
        self.polled_at = self.screen_at = 0
        self.polls_slowly = False  # The state is stable, and a hook will report any change.

    def is_stable(self, state: AgentState, report: StatusReport | None, at: int) -> bool:
        if state is not self.state or report != self.report:
            self.state, self.report, self.changed_at = state, report, at
        if state.has_channel:
            return state.phase != "starting"
        return report is not None and at - self.changed_at >= _STABLE_AFTER_MS


@dataclass(eq=False)
class Poller:
    _events: EventBus
    _background: Background
    _links: Links
    _registry: SessionRegistry
    _launcher: Launcher
    _hosts: HostRegistry
    _stall_after_s: float

    def __post_init__(self) -> None:
        self._poll_states: dict[str, _PollState] = {}
        self._tick = -1
        self._failing = False
        self._reaping = self._background.runner("ended agents")
        self._stop_watches = self._background.runner("Stop hooks")
        self._events.on(TurnEnded, self._turn_ended)
        loop = Periodic("polling", self._poll, _TICK_S, first_after_s=_TICK_S, stuck_after_s=120)
        self._background.add_loop(loop)

    async def poll_all(self) -> None:
        """Poll once, and wait briefly for agents that are gone to be cleaned up."""
        await self._poll()
        await self._reaping.wait_all(_REAP_AT_START_TIMEOUT_S)

    def _turn_ended(self, event: TurnEnded) -> None:
        """Watch for the end of an agent's Stop hooks, which is usually far sooner than a tick."""
        session, watches = event.session, self._stop_watches
        if session.state.stopping and session.on_host and watches.count < _MAX_STOP_WATCHES:
            watches.start(session.id, partial(self._watch_stop, session))

    async def _poll(self) -> None:
        """Read each agent's status file, and query the host only where that is not enough."""
        self._tick += 1
        at = now_ms()
        due, asked, wanted = await self._plan(at)
        results = await self._ask_host(asked, wanted) if asked else {}
        async for session, watch in _in_batches(due):
            result = results.get(session.id, PollResult())
            if not session.on_host or session.run != watch.run or not self._can_poll(session):
                continue
            if result.gone:
                self._reaping.start(session.id, partial(self._reap, session, watch.run))
            elif result.screen or session.id not in wanted:
                self._observe(session, at, watch.report, result)

    async def _plan(
        self, at: int
    ) -> tuple[list[tuple[SessionRecord, _PollState]], list[SessionRecord], set[str]]:
        """Return the sessions to observe, those to ask the host about, and the screens to read."""
        slow, unlinked, full_check = (
            self._tick % every == 0 for every in (_SLOW_EVERY, _UNLINKED_EVERY, _FULL_CHECK_EVERY)
        )
        due, asked, wanted, working = [], [], set(), []
        hosted = (s for s in self._registry.sessions.values() if s.on_host)
        candidates = [
            s for s in hosted if (slow or not self._polls_slowly(s)) and self._can_poll(s)
        ]
        async for session in _in_batches(candidates):
            state, watch = session.state, self._poll_state(session, at)
            report = self._hosts.of(session).report(session)
            stable = watch.is_stable(state, report, at)
            watch.polls_slowly = stable and bool(state.hook_at)
            ask = full_check or (unlinked and not self._links.is_up(session.id))
            if not (session.workspace and _wants_screen(state, report, at)):
                if ask or not stable:
                    due.append((session, watch))
            elif _is_plainly_working(state, report):
                working += [(session, watch)] if slow else []
                continue
            elif slow or not stable:
                ask = True
                wanted.add(session.id)
                due.append((session, watch))
            if ask:
                asked.append(session)
        working.sort(key=lambda pair: pair[1].screen_at)
        for position, (session, watch) in enumerate(working):
            if position < _SLOW_SCREENS:
                watch.screen_at = at
                wanted.add(session.id)
            elif self._links.is_up(session.id):
                continue
            asked.append(session)
            due.append((session, watch))
        return due, asked, wanted

    async def poll_now(self, session: SessionRecord) -> Polled:
        """Poll one agent now, before typing into it. Raises ToolFailed if tmux does not answer."""
        at, report = now_ms(), self._hosts.of(session).report(session)
        result = await self._hosts.of(session).poll_with_screen(session)
        return self._observe(session, at, report, result)

    async def poll_until(
        self, session: SessionRecord, condition: Callable[[Polled], object], timeout_s: float
    ) -> Polled:
        """Poll one agent until the condition holds. On a timeout, return the last poll."""
        deadline = time.monotonic() + timeout_s
        while not condition(poll := await self.poll_now(session)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return poll

    def _poll_state(self, session: SessionRecord, at: int) -> _PollState:
        watch = self._poll_states.get(session.id)
        if watch is None or watch.run != session.run:
            watch = self._poll_states[session.id] = _PollState(session, at)
        return watch

    def _polls_slowly(self, session: SessionRecord) -> bool:
        watch = self._poll_states.get(session.id)
        return watch is not None and watch.polls_slowly and watch.state is session.state

    def _can_poll(self, session: SessionRecord) -> bool:
        is_locked = self._registry.lifecycle[session.id].locked()
        return not is_locked and session.id not in self._reaping

    async def _ask_host(
        self, sessions: Sequence[SessionRecord], wanted: set[str]
    ) -> dict[str, PollResult]:
        try:
            results = await self._hosts.poll(sessions, wanted)
        except ToolFailed as error:
            if not self._failing:
                log.warning("Cannot see the panes for now: %s", error)
            self._failing = True
            return {}
        self._failing = False
        return results

    def _observe(
        self, session: SessionRecord, at: int, report: StatusReport | None, result: PollResult
    ) -> Polled:
        poll = Polled(
            at=at,
            report=report,
            screen=result.screen,
            attended=result.attended,
            stall_after_ms=int(self._stall_after_s * 1000),
            setting_up=session.setup is not None,
        )
        watch = self._poll_state(session, at)
        if at >= watch.polled_at:  # A newer poll may have finished first.
            watch.polled_at = at
            self._registry.observe(session, poll)
        return poll

    async def _watch_stop(self, session: SessionRecord) -> None:
        """Watch for a few seconds. The ordinary polls see the end of a slower hook."""
        deadline = time.monotonic() + _STOP_WATCH_S
        while session.state.stopping and time.monotonic() < deadline and self._can_poll(session):
            report = self._hosts.of(session).report(session)
            if report and report.view != "working" and report.since >= session.state.phase_at:
                await self.poll_now(session)
            await asyncio.sleep(_STOP_WATCH_EVERY_S)

    async def _reap(self, session: SessionRecord, run: int) -> None:
        """Clean up after an agent that is gone, in a separate task because it can take seconds."""
        self._poll_states.pop(session.id, None)
        try:
            async with self._registry.lifecycle[session.id]:
                if session.on_host and session.run == run:  # A resume may have come first.
                    await self._launcher.reap(session)
                    log.info("The agent of session %s is gone: %s", session.id, session.state.phase)
        except ShepherdError as error:
            log.warning("Could not tidy up after session %s: %s", session.id, error)


async def _in_batches(items: list[T]) -> AsyncIterator[T]:
    for number, item in enumerate(items, 1):
        yield item
        if number % _BATCH_SIZE == 0:
            await asyncio.sleep(0)


def _is_plainly_working(state: AgentState, report: StatusReport | None) -> bool:
    """Hooks and the report agree, so the screen can show only a retry or a stall."""
    agreed = report is not None and report.view == state.view == state.phase == "working"
    return agreed and bool(state.hook_at) and not state.requests


def _wants_screen(state: AgentState, report: StatusReport | None, at: int) -> bool:
    if report is None or report.view == "dialog" or state.requests or not state.hook_at:
        return True
    unsettled = state.phase in ("starting", "working")
    return unsettled and (report.view != "working" or at - state.hook_at >= _QUIET_MS)
