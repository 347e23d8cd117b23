"""Keeps snapshots fresh while agents work. An agent that changes nothing is left alone."""

import asyncio
import logging
import time

from shepherd.domain import responses
from shepherd.domain.errors import OutOfReach, ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude.hook_fields import Fields
from shepherd.providers.claude.read_only import is_harmless
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.work.snapshots import Work
from shepherd.system.waiting import until_set

log = logging.getLogger(__name__)

_AT_ONCE = 2
_AT_ONCE_ON_NODES = 8  # The work is theirs, and a silent node keeps its turn for long.
_SHORTEST_TURN_S = 0.15  # Or many agents would keep git on two cores all day.
_SETTLE_S = 0.3  # Edits come in bursts.
_GAP_S = 2
_LONGEST_GAP_S = 30
_TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")


class AutoSnapshot:
    def __init__(self, registry: SessionRegistry, ingest: Ingest, work: Work) -> None:
        self._registry, self._work = registry, work
        self._watching: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._turns_on_nodes = asyncio.Semaphore(_AT_ONCE_ON_NODES)
        for event in _TOOL_EVENTS:
            ingest.on_hook[event].append(self._tool_seen)
        registry.stream.listen("session:status", self._status_changed)

    def start(self) -> None:
        for session in self._registry.listed():
            if session.state.status[0] == "running":
                self._mark_dirty(session)

    def stop(self) -> None:
        for task, _ in self._watching.values():
            task.cancel()

    def _tool_seen(self, session: SessionRecord, hook: Fields) -> None:
        if session.workspace:
            watch = self._watching.get(session.id)
            is_dirty = watch and watch[1].is_set()
            if not is_dirty and not is_harmless(hook.tool_name, hook.tool_input):
                self._mark_dirty(session)

    def _status_changed(self, data: responses.Json) -> None:
        session = self._registry.sessions[data["id"]]
        if session.id in self._watching or _may_change_unheard(session):
            self._mark_dirty(session)

    def _mark_dirty(self, session: SessionRecord) -> None:
        if session.workspace and not session.archived_at:
            if session.id not in self._watching:
                dirty = asyncio.Event()
                self._watching[session.id] = (
                    asyncio.create_task(self._watch(session, dirty)),
                    dirty,
                )
            self._watching[session.id][1].set()

    async def _watch(self, session: SessionRecord, dirty: asyncio.Event) -> None:
        timeout_s = 0.0
        try:
            while not session.archived_at and (dirty.is_set() or _may_change_unheard(session)):
                await until_set(dirty, timeout_s)
                await asyncio.sleep(_SETTLE_S)
                last = session.snapshot
                is_local = session.host == "local"
                async with self._turns if is_local else self._turns_on_nodes:
                    started_at = time.monotonic()
                    await self._snapshot(session, dirty)
                    if is_local:
                        await asyncio.sleep(started_at + _SHORTEST_TURN_S - time.monotonic())
                changed = session.snapshot != last
                timeout_s = 0 if changed else min(max(timeout_s * 2, 0.5), _LONGEST_GAP_S)
                await asyncio.sleep(started_at + _GAP_S - time.monotonic())
        finally:
            del self._watching[session.id]

    async def _snapshot(self, session: SessionRecord, dirty: asyncio.Event) -> None:
        dirty.clear()
        try:
            await self._work.snapshot(session, "background")
        except (ShepherdError, OSError) as error:
            log.debug("No snapshot of session %s: %s", session.id, error)
            if isinstance(error, OutOfReach) and session.on_host:
                dirty.set()  # So the change is fetched once the node is back.


def _may_change_unheard(session: SessionRecord) -> bool:
    """A command that is still running changes files with no hook to say so."""
    state = session.state
    status, reason = state.status
    unheard = state.calls or state.tasks or not state.hook_at
    return status == "running" and reason != "starting" and bool(unheard)
