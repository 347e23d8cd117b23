"""Keeps snapshots fresh while agents work. An agent that changes nothing is left alone."""

import asyncio
import logging
import time
from dataclasses import dataclass
from functools import partial

from shepherd.domain.errors import OutOfReach, ShepherdError
from shepherd.domain.events import StateLoaded, StatusChanged, ToolUsed
from shepherd.domain.session import SessionRecord
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.waiting import wait_for_event
from shepherd.workspaces.change_watches import ChangeWatches

log = logging.getLogger(__name__)

_MAX_CONCURRENT_LOCAL = 2
# Higher, because nodes do the work, and an unresponsive node holds its slot for a long time.
_MAX_CONCURRENT_REMOTE = 8
_MIN_SLOT_TIME_S = 0.15  # A rate limit. Without it, many agents would keep git busy on two cores.
_SETTLE_S = 0.3  # Edits come in bursts.
_GAP_S = 2
_LONGEST_GAP_S = 30


@dataclass(eq=False)
class AutoSnapshot:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _work: Work
    _changes: ChangeWatches

    def __post_init__(self) -> None:
        self._watchers = self._background.runner("snapshots")
        self._dirty: dict[str, asyncio.Event] = {}  # For each session that is being watched.
        self._local_slots = asyncio.Semaphore(_MAX_CONCURRENT_LOCAL)
        self._remote_slots = asyncio.Semaphore(_MAX_CONCURRENT_REMOTE)
        self._events.on(StateLoaded, self._watch_running_agents)
        self._events.on(ToolUsed, self._tool_used)
        self._events.on(StatusChanged, self._status_changed)

    def _watch_running_agents(self, _: StateLoaded) -> None:
        for session in self._registry.listed():
            if session.state.status.kind == "running":
                self._mark_dirty(session)

    def _tool_used(self, event: ToolUsed) -> None:
        if event.may_change_files:
            self._mark_dirty(event.session)

    def _status_changed(self, event: StatusChanged) -> None:
        session = event.session
        # A terminal agent's whole turn may have passed between two polls.
        may_be_unseen = session.definition and session.state.phase != "starting"
        if session.id in self._watchers or may_be_unseen or _may_change_without_hook(session):
            self._mark_dirty(session)

    def _mark_dirty(self, session: SessionRecord) -> None:
        if session.workspace and not session.archived_at:
            self._dirty.setdefault(session.id, asyncio.Event()).set()
            self._watchers.start(session.id, partial(self._watch, session))

    async def _watch(self, session: SessionRecord) -> None:
        dirty, pause_s, changed = self._dirty[session.id], 0.0, False
        try:
            while not session.archived_at and (dirty.is_set() or _may_change_without_hook(session)):
                await wait_for_event(dirty, pause_s)
                await asyncio.sleep(_SETTLE_S)
                last, started_at = session.snapshot, time.monotonic()
                if self._changes.is_unchanged(session):
                    dirty.clear()
                else:
                    started_at = await self._snapshot(session, dirty, is_quiet=not changed)
                changed = session.snapshot != last
                pause_s = 0 if changed else min(max(pause_s * 2, 0.5), _LONGEST_GAP_S)
                await asyncio.sleep(started_at + _GAP_S - time.monotonic())
        finally:
            del self._dirty[session.id]

    async def _snapshot(
        self, session: SessionRecord, dirty: asyncio.Event, *, is_quiet: bool
    ) -> float:
        """Take one when a slot is free, and return when that was."""
        async with self._remote_slots if session.is_remote else self._local_slots:
            started_at = time.monotonic()
            if is_quiet:  # Otherwise the watch would probably end before it is of use.
                await self._changes.start(session)
            dirty.clear()
            try:
                await self._work.snapshot_if_changed(session, "background")
            except (ShepherdError, OSError) as error:
                log.debug("No snapshot of session %s: %s", session.id, error)
                if isinstance(error, OutOfReach) and session.on_host:
                    dirty.set()  # So the change is fetched once the node is back.
            if not session.is_remote:
                await asyncio.sleep(started_at + _MIN_SLOT_TIME_S - time.monotonic())
        return started_at


def _may_change_without_hook(session: SessionRecord) -> bool:
    """A command that is still running changes files with no hook to say so."""
    state = session.state
    status, reason = state.status
    unreported = state.calls or state.tasks or not state.hook_at
    return status == "running" and reason != "starting" and bool(unreported)
