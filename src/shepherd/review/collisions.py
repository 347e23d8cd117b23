"""Warns of sessions whose changes would conflict with each other, or with their base."""

import asyncio
import logging
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shepherd.domain import events, shipping_responses
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.frames import FilesChange
from shepherd.domain.overlap import Conflict
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import fenced, listing, without_mentions
from shepherd.review.collision_search import CollisionSearch
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.merge_advice import MergeAdvice
from shepherd.store import test_runs
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

_BASES_EVERY_S = 2
_RETRY_AFTER_S = 30
_MAX_FILES = 100
_MAX_REPORTED = 20
_SENT_OUTPUT_CHARS = 4_000
_SESSIONS_PER_COMMIT = 50

_Base = tuple[Path, str]  # A repo and one of its branches.


class FailingSet(NamedTuple):
    """Sessions whose work merges cleanly, and fails the tests together."""

    session_ids: tuple[str, ...]
    run_id: str


@dataclass(eq=False)
class Collisions:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _outbox: Outbox
    _merge_advice: MergeAdvice

    def __post_init__(self) -> None:
        self._searches: dict[_Base, CollisionSearch] = {}
        self._retry_at: dict[_Base, float] = {}
        self.found: list[shipping_responses.Collision] = []
        self._of_kind: dict[
            shipping_responses.CollisionKind, list[shipping_responses.Collision]
        ] = {"conflict": [], "tests": []}
        self._loop = Periodic(
            "collisions", self._refresh, lambda: _BASES_EVERY_S if self._searches else None
        )
        self._background.add_loop(self._loop)
        for kind in (
            events.SnapshotTaken,
            events.SessionArchived,
            events.SessionRestored,
            events.LandingChanged,
        ):
            self._events.on(kind, lambda _: self._loop.wake.set())

    def set_failing_sets(self, sets: list[FailingSet]) -> None:
        self._of_kind["tests"] = [
            {"kind": "tests", "sessionIds": list(session_ids), "files": [], "runId": run_id}
            for session_ids, run_id in sets
        ]
        self._publish()

    def _publish(self) -> None:
        if (found := [*self._of_kind["conflict"], *self._of_kind["tests"]]) != self.found:
            self.found = found
            self._events.publish(events.CollisionsChanged(found))

    async def notify_agent(self, session: SessionRecord) -> str:
        """Tell an agent what it collides with, and return the message's id."""
        parts = []
        own = [collision for collision in self.found if session.id in collision["sessionIds"]]
        for collision in sorted(own, key=lambda each: len(each["sessionIds"]) > 1)[:_MAX_REPORTED]:
            files = listing(collision["files"], 30)
            others = [key for key in collision["sessionIds"] if key != session.id]
            if run_id := collision.get("runId"):
                parts.append(self._about_failure(others, run_id))
            elif others:
                parts.append(_about_others(others, files))
            else:
                base = session.own_workspace.base_branch
                advice = await self._merge_advice.advice(session)
                parts.append(f"Your changes conflict with {base} in {files}. {advice}")
        if not parts:
            raise WrongState(f"{session.name} collides with nothing. See `shepherd collisions`.")
        return (await self._outbox.send(session, without_mentions("\n\n".join(parts)))).id

    def _about_failure(self, others: list[str], run_id: str) -> str:
        """A sandboxed agent's code can write the output, which must then reach no other agent."""
        text = (
            f"Your work passes the tests, and so does that of session "
            f"{listing([key[:8] for key in others])}, but together they fail. Whoever lands later "
            "will have to fix that. If your task allows, keep existing names and behaviour working."
        )
        sessions, run = self._registry.sessions, test_runs.find(self._db, run_id)
        if run is None or any(key not in sessions or sessions[key].sandboxed for key in others):
            return text
        return f"{text}\n\nThe output ends with:\n{fenced(run['output'][-_SENT_OUTPUT_CHARS:])}"

    async def _refresh(self) -> None:
        by_base: defaultdict[_Base, list[SessionRecord]] = defaultdict(list)
        for session in self._registry.listed():
            if session.snapshot and (workspace := session.workspace):
                by_base[Path(workspace.repo_path), workspace.base_branch].append(session)
        self._searches = {key: self._searches.get(key) or CollisionSearch(*key) for key in by_base}
        conflicts: list[Conflict] = []
        searched = [base for base in by_base if await self._update(base, by_base[base])]
        for search in map(self._searches.__getitem__, searched):
            trials = search.trials.items()
            conflicts += [((key,), t.conflicts) for key, t in trials if t.conflicts is not None]
            conflicts += search.between_sessions
        self._of_kind["conflict"] = [
            {"kind": "conflict", "sessionIds": list(ids), "files": list(files[:_MAX_FILES])}
            for ids, files in sorted(conflicts)
        ]
        self._publish()
        files_of = await asyncio.to_thread(_files_by_session, conflicts) if conflicts else {}
        for base in searched:
            await self._show(self._searches[base], by_base[base], files_of)

    async def _update(self, base: _Base, sessions: list[SessionRecord]) -> bool:
        """Return False if git fails in this repo, which must not stop the search in the others."""
        if time.monotonic() < self._retry_at.get(base, 0):
            return False
        try:
            await self._searches[base].update(sessions)
        except ShepherdError as error:
            log.debug("Cannot look for collisions in %s: %s", base[0], error)
            # `git gc` may have removed the trial commits, so retry once right away, with no cache.
            self._searches[base] = CollisionSearch(*base)
            self._retry_at[base] = time.monotonic() + _RETRY_AFTER_S * (base in self._retry_at)
            self._loop.wake.set()
            return False
        self._retry_at.pop(base, None)
        return True

    async def _show(
        self, search: CollisionSearch, sessions: list[SessionRecord], files_of: dict[str, list[str]]
    ) -> None:
        for number, session in enumerate(sessions, 1):
            trial = search.trials.get(session.id)
            count, files = trial.changed_files if trial else None, files_of.get(session.id, [])
            if (count, files) != (session.changed_files, session.collides_in):
                session.changed_files, session.collides_in = count, files
                self._registry.save(session)
                change: FilesChange = {"id": session.id, "changedFiles": count, "collidesIn": files}
                self._events.publish(events.ChangedFilesCounted(change, session))
            if number % _SESSIONS_PER_COMMIT == 0:
                await asyncio.sleep(0)


def _files_by_session(conflicts: list[Conflict]) -> dict[str, list[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for session_ids, files in conflicts:
        for session_id in session_ids:
            found[session_id].update(files[:_MAX_FILES])
    return {session_id: sorted(files)[:_MAX_FILES] for session_id, files in found.items()}


def _about_others(session_ids: list[str], files: str) -> str:
    """Name other sessions by id only: their names and work may come from an untrusted issue."""
    named = listing([session_id[:8] for session_id in session_ids])
    who = f"Another agent (session {named}) is"
    if len(session_ids) > 1:
        who = f"{len(session_ids)} other agents (sessions {named}) are"
    return (
        f"{who} changing the same lines as you, in {files}. "
        "Whoever lands later will have to resolve that. If your task allows, keep your "
        "changes there small, or make them elsewhere."
    )
