"""Measures finished work, and marks its changes to tests, CI files and dependencies."""

import asyncio
import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass

from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.verification_responses import ChangeSummary
from shepherd.domain.verifications import MeasuredChange
from shepherd.git import diffs
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.verification import file_kinds
from shepherd.verification.bases import Bases, BaseView
from shepherd.verification.splitting import Split, path_of, split
from shepherd.workspaces.repos import Base, Repos

log = logging.getLogger(__name__)

_MAX_FILES = 20  # Of each kind. They are part of the session, which is streamed often.
_MAX_PER_STEP = 5  # So that a backlog of them does not delay the other steps.


@dataclass(eq=False)
class ChangeSummaries:
    _registry: SessionRegistry
    _work: Work
    _repos: Repos
    _bases: Bases

    def __post_init__(self) -> None:
        self._failed: dict[str, str] = {}  # The inputs that git could not read, by session id.
        self._bases.add_step(self._update)

    async def measure(self, session: SessionRecord, snapshot: Snapshot) -> ChangeSummary:
        repo, (tip, fork, _) = repo_of(session), await self._work.standing(session, snapshot.commit)
        base = Base(repo, session.own_workspace.base_branch, tip)
        rules = await self._repos.landing_rules(base, session)
        parts = await split(repo, fork.commit, snapshot.commit, rules)
        lines = await diffs.line_counts(repo, fork.commit, snapshot.commit)
        return await asyncio.to_thread(_summary, parts, *lines)

    async def _update(self, views: list[BaseView]) -> None:
        due = [
            (session, snapshot, inputs)
            for view in views
            for session in view.finished
            if (snapshot := session.snapshot) and (inputs := _inputs(session, snapshot, view))
            if inputs
            not in (session.change and session.change.inputs, self._failed.get(session.id))
        ]
        for session, snapshot, inputs in due[:_MAX_PER_STEP]:
            try:
                summary = await self.measure(session, snapshot)
            except ShepherdError as error:
                log.debug("Cannot measure the work of session %s: %s", session.id, error)
                self._failed[session.id] = inputs
            else:
                session.change = MeasuredChange(snapshot.tree, inputs, summary)
                self._registry.announce(session)


def _inputs(session: SessionRecord, snapshot: Snapshot, view: BaseView) -> str:
    landed, config = session.own_workspace.landed, view.config
    parts = (snapshot.commit, session.changed_files, landed, config.test, config.test_paths)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _summary(parts: Split, additions: int, deletions: int) -> ChangeSummary:
    def first(paths: Iterable[str]) -> list[str]:
        return sorted(paths)[:_MAX_FILES]

    paths = [path_of(change) for change in (*parts.code, *parts.tests)]
    only_settings = set(map(path_of, parts.only_settings))
    return {
        "additions": additions,
        "deletions": deletions,
        "newTestFiles": first(map(path_of, parts.new_tests)),
        "changedTestFiles": first(map(path_of, parts.changed_tests)),
        "ciFiles": first(filter(file_kinds.is_ci, paths)),
        "dependencyFiles": first(set(filter(file_kinds.is_dependency, paths)) - only_settings),
    }
