"""Watches the base branches of finished work, for the features that test such work."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shepherd.domain import events
from shepherd.domain.errors import BadInput, ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.git import merging
from shepherd.git.branch_tips import BranchWatch
from shepherd.sessions.registry import SessionRegistry
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic
from shepherd.workspaces.repos import Base, Repos, read_config
from shepherd.workspaces.schemas import RepoConfig

_EVERY_S = 1
_MIN_PAUSE_S = 0.1

Branch = tuple[Path, str]  # A repo and one of its branches.


class BaseView(NamedTuple):
    base: Base  # Its commit is empty if the branch or the repo is gone.
    config: RepoConfig  # The user's own values, laid over those of the branch's file.
    settings: str  # See `settings_hash`.
    sessions: list[SessionRecord]
    finished: list[SessionRecord]  # Those of them whose work is finished and has not landed.


@dataclass(eq=False)
class _Watched:
    watch: BranchWatch
    tip: str
    file: RepoConfig


def settings_hash(own: RepoConfig) -> str:
    text = json.dumps([own.setup, own.test, own.test_paths])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(eq=False)
class Bases:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _repos: Repos

    def __post_init__(self) -> None:
        self._watched: dict[Branch, _Watched] = {}
        self._steps: list[Callable[[list[BaseView]], Awaitable[None]]] = []
        self._loop = Periodic(
            "finished work",
            self._step,
            lambda: _EVERY_S if self._watched else None,
            min_pause_s=_MIN_PAUSE_S,
        )
        self._background.add_loop(self._loop)
        for kind in (
            events.StateLoaded,
            events.StatusChanged,
            events.MessageChanged,
            events.SnapshotTaken,
            events.ChangedFilesCounted,
            events.SessionUpdated,
            events.SessionRestored,
            events.LandingChanged,
        ):
            self._events.on(kind, lambda _: self._loop.wake.set())

    def add_step(self, step: Callable[[list[BaseView]], Awaitable[None]]) -> None:
        """Call ``step`` after each change, and every second. It must run git only for a change."""
        self._steps.append(step)

    def is_finished(self, session: SessionRecord) -> bool:
        """Say whether the agent is done or idle, with no message, build step or task left."""
        status, reason = session.state.status
        has_more = self._registry.queued_messages.get(session.id) or session.queue.left
        return (status == "done" or reason == "ready") and not (has_more or session.open_tasks)

    async def _step(self) -> None:
        groups: defaultdict[Branch, list[SessionRecord]] = defaultdict(list)
        for session in self._registry.listed(with_archived=True):
            if (workspace := session.workspace) and self._is_of_interest(session):
                groups[Path(workspace.repo_path), workspace.base_branch].append(session)
        self._watched = {key: each for key, each in self._watched.items() if key in groups}
        for step in self._steps:  # Each gets new views, since the one before may have taken time.
            await step([await self._view(key, sessions) for key, sessions in groups.items()])

    def _is_of_interest(self, session: SessionRecord) -> bool:
        verification = session.verification
        if session.archived_at:
            return bool(verification and (verification.is_active or not verification.outdated_by))
        return bool(verification or session.attempt or self._has_finished_work(session))

    def _has_finished_work(self, session: SessionRecord) -> bool:
        return bool(session.snapshot and session.changed_files) and self.is_finished(session)

    async def _view(self, key: Branch, sessions: list[SessionRecord]) -> BaseView:
        repo, branch = key
        watched = self._watched.setdefault(key, _Watched(BranchWatch(*key), "", RepoConfig()))
        try:
            if repo.is_dir() and await watched.watch.may_have_moved():
                watched.tip = await merging.base_tip(sessions[0].own_workspace) or ""
                watched.file = RepoConfig()
                with suppress(BadInput):  # Whatever needs the file reports what is wrong with it.
                    watched.file = await read_config(Base(repo, branch, watched.tip or branch))
        except ShepherdError:
            watched.watch, watched.tip = BranchWatch(*key), ""
        own = self._repos.own_config(repo)
        config = watched.file.overridden_by(own)
        finished = list(filter(self._has_finished_work, sessions))
        return BaseView(
            Base(repo, branch, watched.tip), config, settings_hash(own), sessions, finished
        )
