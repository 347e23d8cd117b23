"""Keeps snapshots fresh while agents work. An agent that changes nothing is left alone."""

import asyncio
import logging
import time

from shepherd.cluster.node_link import OutOfReach
from shepherd.domain import responses
from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude.hook_fields import Fields
from shepherd.providers.claude.read_only import is_harmless
from shepherd.sessions.registry import Supervisor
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


class Lookout:
    def __init__(self, supervisor: Supervisor, ingest: Ingest, work: Work) -> None:
        self._supervisor, self._work = supervisor, work
        self._watching: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._turns_on_nodes = asyncio.Semaphore(_AT_ONCE_ON_NODES)
        for event in _TOOL_EVENTS:
            ingest.on_hook[event].append(self._tool_seen)
        supervisor.stream.listen("session:status", self._status_changed)

    def start(self) -> None:
        for session in self._supervisor.listed():
            if session.state.status[0] == "running":
                self._stir(session)

    def stop(self) -> None:
        for task, _ in self._watching.values():
            task.cancel()

    def _tool_seen(self, session: SessionRecord, hook: Fields) -> None:
        if session.workspace:
            watch = self._watching.get(session.id)
            is_stirred = watch and watch[1].is_set()
            if not is_stirred and not is_harmless(hook.tool_name, hook.tool_input):
                self._stir(session)

    def _status_changed(self, data: responses.Json) -> None:
        session = self._supervisor.sessions[data["id"]]
        if session.id in self._watching or _may_change_unheard(session):
            self._stir(session)

    def _stir(self, session: SessionRecord) -> None:
        if session.workspace and not session.archived_at:
            if session.id not in self._watching:
                stirred = asyncio.Event()
                self._watching[session.id] = (
                    asyncio.create_task(self._watch(session, stirred)),
                    stirred,
                )
            self._watching[session.id][1].set()

    async def _watch(self, session: SessionRecord, stirred: asyncio.Event) -> None:
        patience_s = 0.0
        try:
            while not session.archived_at and (stirred.is_set() or _may_change_unheard(session)):
                await until_set(stirred, patience_s)
                await asyncio.sleep(_SETTLE_S)
                last = session.snapshot
                is_local = session.host == "local"
                async with self._turns if is_local else self._turns_on_nodes:
                    started_at = time.monotonic()
                    await self._snapshot(session, stirred)
                    if is_local:
                        await asyncio.sleep(started_at + _SHORTEST_TURN_S - time.monotonic())
                changed = session.snapshot != last
                patience_s = 0 if changed else min(max(patience_s * 2, 0.5), _LONGEST_GAP_S)
                await asyncio.sleep(started_at + _GAP_S - time.monotonic())
        finally:
            del self._watching[session.id]

    async def _snapshot(self, session: SessionRecord, stirred: asyncio.Event) -> None:
        stirred.clear()
        try:
            await self._work.snapshot(session, "background")
        except (ShepherdError, OSError) as error:
            log.debug("No snapshot of session %s: %s", session.id, error)
            if isinstance(error, OutOfReach) and session.on_host:
                stirred.set()  # So the change is fetched once the node is back.


def _may_change_unheard(session: SessionRecord) -> bool:
    """A command that is still running changes files with no hook to say so."""
    state = session.state
    status, reason = state.status
    unheard = state.calls or state.tasks or not state.hook_at
    return status == "running" and reason != "starting" and bool(unheard)
