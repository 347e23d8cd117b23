"""Finds the conflicts among the sessions on one base branch, and caches the trial merges.

A session's work is merged onto the base again only when the work changes, or when the base changes
a file that the work touches. Two sessions are merged again only when a file that both touch
changes.
"""

import asyncio
import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shepherd.domain import overlap
from shepherd.domain.errors import ShepherdError
from shepherd.domain.overlap import Changes, Conflict, FileChange, Footprint, Hunk, Overlap, Pair
from shepherd.domain.session import Landed, SessionRecord
from shepherd.git import changed_lines, git, merging
from shepherd.git.branch_tips import BranchWatch

log = logging.getLogger(__name__)

_MERGES_PER_CALL = 500
_RETRY_AFTER_S = 30
_MOVED_ASIDE = re.compile("~[0-9a-f]{40,64}$")  # git adds this to a file in the way of a folder.

_Inputs = tuple[str | None, Landed | None]
_SharedFiles = dict[str, dict[str, FileChange]]  # By path, and then by session id.
_MergeKey = tuple[str, frozenset[FileChange]]  # A path, and two changes to it.


class Trial(NamedTuple):
    """A session's work, merged onto its base."""

    inputs: _Inputs
    tip: str  # The base's tip at the time of the merge. Later commits may have changed other files.
    commit: str
    conflicts: list[str] | None
    changes: Changes
    changed_files: int
    footprint: Footprint
    own_commits: frozenset[str]  # The commits that the base does not have.
    tree: str
    attempts_id: str | None
    start_tree: str | None  # Set if it began from the work of other sessions.


class CollisionSearch:
    def __init__(self, repo: Path, branch: str) -> None:
        self.repo, self.branch = repo, branch
        self.trials: dict[str, Trial] = {}
        self.between_sessions: list[Conflict] = []
        self._base_watch = BranchWatch(repo, branch)
        self._tip: str | None = None
        self._failed: dict[str, tuple[object, float]] = {}  # What was tried, and when to retry.
        self._is_current = True  # Whether `between_sessions` is up to date with `trials`.
        self._hunks: dict[FileChange, list[Hunk]] = {}
        self._has_own_rule: dict[str, bool] = {}
        self._file_conflicts: dict[_MergeKey, list[str]] = {}
        self._folder_conflicts: dict[Pair, list[str] | None] = {}  # By the trials' commits.

    async def update(self, sessions: Sequence[SessionRecord]) -> None:
        """Update the conflicts. Git runs only after a change, and may raise ShepherdError."""
        await self._follow_base(sessions[0])
        inputs = {session.id: _inputs(session) for session in sessions}
        self._drop(key for key, trial in self.trials.items() if trial.inputs != inputs.get(key))
        self._failed = {key: failure for key, failure in self._failed.items() if key in inputs}
        for session in sessions:  # One at a time, which leaves the other cores to the agents.
            if self._tip and session.id not in self.trials:
                await self._try_on_base(session, self._tip)
        if not self._is_current:
            self.between_sessions = await self._compare_sessions()
            self._is_current = True

    def _drop(self, session_ids: Iterable[str]) -> None:
        for session_id in list(session_ids):
            del self.trials[session_id]
            self._is_current = False

    async def _follow_base(self, session: SessionRecord) -> None:
        """Drop the trials that the base's new commits may affect."""
        if not await self._base_watch.may_have_moved():
            return
        try:
            old, new = self._tip, await merging.base_tip(session.own_workspace)
            if old != new:
                self._drop(await self._affected(old, new) if old and new else self.trials)
        except BaseException:
            self._base_watch = BranchWatch(self.repo, self.branch)  # So that it is tried again.
            raise
        self._tip = new

    async def _affected(self, old: str, new: str) -> list[str]:
        changes = await changed_lines.changes(self.repo, old, new)
        if any(path.rpartition("/")[2] == ".gitattributes" for path in changes.paths()):
            self._hunks, self._has_own_rule, self._file_conflicts = {}, {}, {}
            return list(self.trials)
        if not await git.is_ancestor(self.repo, old, new):
            return list(self.trials)  # A rewrite may change any session's fork point.
        commits = await changed_lines.commits_since(self.repo, old, new)
        footprint = await asyncio.to_thread(Footprint.of_base, changes)
        return [
            session_id
            for session_id, trial in self.trials.items()
            if trial.footprint.meets(footprint) or not trial.own_commits.isdisjoint(commits)
        ]

    async def _try_on_base(self, session: SessionRecord, tip: str) -> None:
        """Merge a session's work onto the base. If git fails, skip the session and retry later."""
        attempt = _inputs(session), tip
        failed, retry_at = self._failed.get(session.id, (None, 0))
        if failed == attempt and time.monotonic() < retry_at:
            return
        try:
            if trial := await _trial(self.repo, session, tip):
                self.trials[session.id], self._is_current = trial, False
        except ShepherdError as error:
            log.debug("Cannot merge session %s onto its base: %s", session.id, error)
            self._failed[session.id] = attempt, time.monotonic() + _RETRY_AFTER_S

    async def _compare_sessions(self) -> list[Conflict]:
        work = {session_id: trial.changes for session_id, trial in self.trials.items()}
        shared = await asyncio.to_thread(overlap.shared_files, work)
        await self._read_hunks(shared)
        found = await asyncio.to_thread(self._overlaps, shared)
        await self._merge_files(shared, found)
        in_folders = await self._merge_folders(await asyncio.to_thread(overlap.folder_pairs, work))

        def conflicting_files(path: str, pair: Pair) -> list[str]:
            return self._file_conflicts[_merge_key(shared, path, pair)]

        in_files = (
            conflict
            for path, each in found
            for conflict in overlap.conflicts_in(each, partial(conflicting_files, path))
        )
        return await asyncio.to_thread(lambda: overlap.grouped([*in_files, *in_folders]))

    async def _read_hunks(self, shared: _SharedFiles) -> None:
        if new_paths := [path for path in shared if path not in self._has_own_rule]:
            special = await changed_lines.with_custom_merge_driver(self.repo, new_paths)
            self._has_own_rule |= {path: path in special for path in new_paths}
        self._has_own_rule = {path: self._has_own_rule[path] for path in shared}

        def edits_by_lines() -> dict[FileChange, str]:
            by_lines = (each for path, each in shared.items() if not self._has_own_rule[path])
            return {c: key for each in by_lines for key, c in each.items() if c.is_edit}

        known, self._hunks = self._hunks, {}
        unread: defaultdict[str, list[FileChange]] = defaultdict(list)
        for edit, session_id in (await asyncio.to_thread(edits_by_lines)).items():
            if edit in known:
                self._hunks[edit] = known[edit]
            else:
                unread[session_id].append(edit)
        for session_id, edits in unread.items():
            trial = self.trials[session_id]
            self._hunks |= await changed_lines.hunks(self.repo, trial.tip, trial.commit, edits)

    def _overlaps(self, shared: _SharedFiles) -> list[tuple[str, Overlap]]:
        found = []
        for path, changes in shared.items():
            hunks = {key: self._hunks.get(c) or [Hunk.whole_file(c)] for key, c in changes.items()}
            found += [(path, o) for o in overlap.overlaps(hunks, self._are_related) if o.pairs]
        return found

    def _are_related(self, one: str, other: str) -> bool:
        """A task does not collide with work that it began from, or with another attempt at it."""
        a, b = self.trials[one], self.trials[other]
        are_rivals = a.attempts_id is not None and a.attempts_id == b.attempts_id
        return are_rivals or a.start_tree == b.tree or b.start_tree == a.tree

    async def _merge_files(self, shared: _SharedFiles, found: list[tuple[str, Overlap]]) -> None:
        """Merge each pair of overlapping changes whose result is not cached yet."""

        def sort_out() -> tuple[dict[_MergeKey, list[str]], dict[_MergeKey, Pair]]:
            wanted = {_merge_key(shared, path, p): p for path, each in found for p in each.pairs}
            known = self._file_conflicts
            kept = {key: known[key] for key in wanted if key in known}
            return kept, {key: pair for key, pair in wanted.items() if key not in known}

        kept, due = await asyncio.to_thread(sort_out)
        merged = await self._merge(await asyncio.to_thread(set, due.values()))
        new = ((key, _conflicts_about(key, merged.get(pair, set()))) for key, pair in due.items())
        await asyncio.to_thread(kept.update, new)
        self._file_conflicts = kept

    async def _merge_folders(self, pairs: set[Pair]) -> list[Conflict]:
        commits = {pair: self._commits(pair) for pair in pairs if not self._are_related(*pair)}
        known = self._folder_conflicts
        due = {pair for pair, both in commits.items() if both not in known}
        merged = await self._merge(due)
        known |= {commits[pair]: sorted(merged[pair]) if pair in merged else None for pair in due}
        self._folder_conflicts = {both: known[both] for both in commits.values()}
        return [(p, files) for p, both in commits.items() if (files := known[both]) is not None]

    async def _merge(self, pairs: set[Pair]) -> dict[Pair, set[str]]:
        """Return the conflicting files of each pair. A directory conflict may list no files."""
        ordered = list(pairs)
        found: dict[Pair, set[str]] = {}
        for start in range(0, len(ordered), _MERGES_PER_CALL):
            batch = ordered[start : start + _MERGES_PER_CALL]
            results = await merging.try_all(self.repo, [self._commits(pair) for pair in batch])
            for pair, merged in zip(batch, results, strict=True):
                if not merged.clean:
                    found[pair] = {_MOVED_ASIDE.sub("", path) for path in merged.conflicts}
        return found

    def _commits(self, pair: Pair) -> Pair:
        return self.trials[pair[0]].commit, self.trials[pair[1]].commit


def _inputs(session: SessionRecord) -> _Inputs:
    landed = session.own_workspace.seen_from(session.other_branch).landed
    return session.snapshot.commit if session.snapshot else None, landed


async def _trial(repo: Path, session: SessionRecord, tip: str) -> Trial | None:
    snapshot, workspace = session.snapshot, session.own_workspace.seen_from(session.other_branch)
    if snapshot is None:
        return None
    inputs, commit, conflicts = _inputs(session), snapshot.commit, None
    fork = await merging.fork_point(workspace, commit, tip)
    changes = since_fork = await changed_lines.changes(repo, fork.commit, commit)
    if fork != merging.ForkPoint(tip):
        merged = await merging.onto(repo, tip, commit, fork)
        commit = await merging.commit(repo, merged.tree, [tip], "Trial")
        conflicts = None if merged.clean else merged.conflicts
        changes = await changed_lines.changes(repo, tip, commit)
    own_commits = frozenset[str]()
    if snapshot.head != fork.commit:
        own_commits = await changed_lines.commits_since(repo, tip, snapshot.head)
    return Trial(
        inputs=inputs,
        tip=tip,
        commit=commit,
        conflicts=conflicts,
        changes=changes,
        changed_files=len(changes.paths()),
        footprint=await asyncio.to_thread(Footprint.of_work, since_fork, changes),
        own_commits=own_commits,
        tree=snapshot.tree,
        attempts_id=session.attempt.group if session.attempt else None,
        start_tree=await git.tree_of(repo, workspace.base_commit) if workspace.forked_at else None,
    )


def _merge_key(shared: _SharedFiles, path: str, pair: Pair) -> _MergeKey:
    return path, frozenset(shared[path][session_id] for session_id in pair)


def _conflicts_about(key: _MergeKey, conflicts: set[str]) -> list[str]:
    """Narrow two sessions' conflicting files to those that the two changes in ``key`` touch."""
    paths = {path for change in key[1] for path in (change.old_path, change.path)}
    return sorted(conflicts.intersection(git.shown(os.fsencode(path)) for path in paths))
