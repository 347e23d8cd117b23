"""Warns of sessions whose changes would conflict with each other, or with their base."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shepherd.domain import shipping_shapes as shapes
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.overlap import Footprint
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import listing, without_mentions
from shepherd.services.catching_up import CatchingUp
from shepherd.services.outbox import Outbox
from shepherd.services.supervisor import Supervisor
from shepherd.services.work import workspace_of
from shepherd.tools import diffs, git, merging
from shepherd.tools.waiting import until_set

log = logging.getLogger(__name__)

_BASES_EVERY_S = 2
_MAX_FILES = 100


class _Trial(NamedTuple):
    """A session's work, merged onto the tip of its base."""

    inputs: object
    commit: str
    conflicts: list[str] | None
    footprint: Footprint
    tree: str
    start_tree: str | None  # Set if it began from the work of other sessions.


class _Base:
    """One branch of one repo, and what is known of the sessions on it."""

    def __init__(self, repo: Path, branch: str) -> None:
        self.repo, self.branch = repo, branch
        self.trials: dict[str, _Trial] = {}
        self.pairs: dict[tuple[str, str], list[str]] = {}  # Only those that conflict.
        self._ref_files: list[Path] = []
        self._stamp: object = None
        self._tip: str | None = None

    async def tip(self, session: SessionRecord) -> str | None:
        """git is asked only when a file that may hold the branch has changed."""
        if not self._ref_files:
            common = self.repo / await git.git(self.repo, "rev-parse", "--git-common-dir")
            names = (f"refs/heads/{self.branch}", f"refs/remotes/{self.branch}", "packed-refs")
            self._ref_files = [common / name for name in (*names, "reftable/tables.list")]
        if (stamp := list(map(_stamp_of, self._ref_files))) != self._stamp:
            self._tip, self._stamp = await merging.base_tip(workspace_of(session)), stamp
        return self._tip


class Collisions:
    def __init__(self, supervisor: Supervisor, outbox: Outbox, catching_up: CatchingUp) -> None:
        self._supervisor, self._outbox, self._catching_up = supervisor, outbox, catching_up
        self._bases: dict[tuple[str, str], _Base] = {}
        self._wake = asyncio.Event()
        self.found: list[shapes.Collision] = []
        for event in ("session:snapshot", "session:archived", "session:restored", "landing:update"):
            supervisor.stream.listen(event, lambda _: self._wake.set())

    async def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                await self._refresh()
            except Exception:
                log.exception("Could not look for collisions")
            await until_set(self._wake, _BASES_EVERY_S if self._bases else None)

    async def tell(self, session: SessionRecord) -> str:
        """Tell an agent what it collides with, and return the message's id."""
        parts = []
        for collision in (c for c in self.found if session.id in c["sessionIds"]):
            files = listing(collision["files"], 30)
            others = [self._supervisor.sessions[key] for key in collision["sessionIds"]]
            if other := next((other for other in others if other is not session), None):
                parts.append(_about_other(other, files))
            else:
                base = workspace_of(session).base_branch
                advice = await self._catching_up.advice(session)
                parts.append(f"Your changes conflict with {base} in {files}. {advice}")
        if not parts:
            raise WrongState(f"{session.name} collides with nothing. See `shepherd collisions`.")
        return (await self._outbox.send(session, without_mentions("\n\n".join(parts)))).id

    async def _refresh(self) -> None:
        grouped: defaultdict[tuple[str, str], list[SessionRecord]] = defaultdict(list)
        for session in self._supervisor.listed():
            if session.snapshot and (workspace := session.workspace):
                grouped[workspace.repo_path, workspace.base_branch].append(session)
        self._bases = {k: self._bases.get(k) or _Base(Path(k[0]), k[1]) for k in grouped}
        found: list[shapes.Collision] = []
        for key, base in self._bases.items():
            try:
                await _bring_up_to_date(base, grouped[key])
            except ShepherdError as error:
                log.debug("Cannot look for collisions in %s: %s", base.repo, error)
                continue
            alone = {(s,): t.conflicts for s, t in base.trials.items() if t.conflicts is not None}
            for ids, files in sorted([*alone.items(), *base.pairs.items()]):
                found.append({"sessionIds": list(ids), "files": files[:_MAX_FILES]})
            self._show(base, grouped[key])
        if found != self.found:
            self.found = found
            self._supervisor.stream.publish("collisions:update", found)

    def _show(self, base: _Base, sessions: list[SessionRecord]) -> None:
        shared: defaultdict[str, set[str]] = defaultdict(set)
        for pair, files in base.pairs.items():
            for key in pair:
                shared[key].update(files)
        for session in sessions:
            trial = base.trials.get(session.id)
            count = len(trial.footprint.paths) if trial else None
            files = sorted({*shared[session.id], *(trial.conflicts or () if trial else ())})
            if (count, files[:_MAX_FILES]) != (session.changed_files, session.collides_in):
                session.changed_files, session.collides_in = count, files[:_MAX_FILES]
                self._supervisor.save(session)
                change = {"changedFiles": count, "collidesIn": session.collides_in}
                self._supervisor.stream.publish("session:changes", {"id": session.id, **change})


async def _bring_up_to_date(base: _Base, sessions: list[SessionRecord]) -> None:
    tip = await base.tip(sessions[0])
    known = ((s, base.trials.get(s.id)) for s in sessions)
    trials = {s.id: last for s, last in known if last and last.inputs == _inputs(s, tip)}
    same, stale = set(trials), [s for s in sessions if s.id not in trials]
    tried = await asyncio.gather(*(_trial(base, session, tip) for session in stale if tip))
    trials |= {s.id: trial for s, trial in zip(stale, tried, strict=False) if trial}
    pairs = {pair: files for pair, files in base.pairs.items() if same.issuperset(pair)}
    changed = ((a, b) for a in trials.keys() - same for b in trials if a != b)
    due = sorted({(min(p), max(p)) for p in changed if _may_collide(trials[p[0]], trials[p[1]])})
    if due:
        commits = [(trials[a].commit, trials[b].commit) for a, b in due]
        results = zip(due, await merging.try_all(base.repo, commits), strict=True)
        pairs |= {pair: merged.conflicts for pair, merged in results if not merged.clean}
    base.trials, base.pairs = trials, pairs


def _inputs(session: SessionRecord, tip: str | None) -> object:
    return session.snapshot and session.snapshot.commit, tip, workspace_of(session).landed


async def _trial(base: _Base, session: SessionRecord, tip: str) -> _Trial | None:
    repo, snapshot, workspace = base.repo, session.snapshot, workspace_of(session)
    if snapshot is None:
        return None
    inputs, commit, conflicts = _inputs(session, tip), snapshot.commit, None
    fork = await merging.fork_point(workspace, commit, tip)
    if fork != merging.Fork(tip):
        merged = await merging.onto(repo, tip, commit, fork)
        commit = await merging.commit(repo, merged.tree, [tip], "Trial")
        conflicts = None if merged.clean else merged.conflicts
    changes = await diffs.changes(repo, tip, commit)
    footprint = Footprint.of(
        (git.shown(change.path) for change in changes),
        (git.shown(change.path) for change in changes if change.letter == "D"),
    )
    start_tree = await git.tree_of(repo, workspace.base_commit) if workspace.forked_at else None
    return _Trial(inputs, commit, conflicts, footprint, snapshot.tree, start_tree)


def _may_collide(one: _Trial, other: _Trial) -> bool:
    builds_on = one.start_tree == other.tree or other.start_tree == one.tree
    return not builds_on and one.footprint.meets(other.footprint)


def _stamp_of(path: Path) -> object:
    with suppress(OSError):
        about = path.stat()
        return about.st_ino, about.st_mtime_ns
    return None


def _about_other(other: SessionRecord, files: str) -> str:
    """Its name and its work stay out, since either may come from a stranger's issue."""
    return (
        f"Another agent (session {other.id[:8]}) is changing the same lines as you, in {files}. "
        "Whoever lands second will have to resolve that. If your task allows, keep your "
        "changes there small, or make them elsewhere."
    )
