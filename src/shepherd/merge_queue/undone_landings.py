"""Keeps "landed" true when the user resets, reverts, amends or rebases a base branch."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from shepherd.domain.landings import Landing
from shepherd.domain.session import Landed, SessionRecord
from shepherd.git import git, landed_commits, merging
from shepherd.git.landed_commits import Patch
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import facts
from shepherd.store.database import Database
from shepherd.system.clock import now_ms

Branch = tuple[str, str]  # A repo's path and a branch's name.


@dataclass(eq=False)
class UndoneLandings:
    _db: Database
    _registry: SessionRegistry
    _all: Callable[[], Iterable[Landing]]
    _update: Callable[..., None]

    def __post_init__(self) -> None:
        self._locks: defaultdict[Branch, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._paths: dict[str, frozenset[str]] = {}  # The changed paths, by landing id.

    async def check(self, base: Branch, all_of: SessionRecord | None = None) -> None:
        """Update each landing that the branch's moves since the last check may have affected.

        The landings of the session ``all_of`` are always checked.
        """
        repo, db, fact = Path(base[0]), self._db, f"landings checked {base}"
        async with self._locks[base]:
            # List the landings before reading the tip, so that none is newer than the tip.
            started_at, landings = now_ms(), self._landed_on(base)
            tip = landings and await git.commit_of(repo, f"refs/heads/{base[1]}")
            if not tip:
                return
            old_tip, checked_at = facts.get(db, fact, (None, 0))
            # A landing moves the branch before it is recorded, so count the active ones too.
            commits = {
                landing.base_commit
                for landing in self._all()
                if landing.state == "landed" or (landing.is_active and landing.commit)
            }
            affected = await self._affected(landings, old_tip, tip, commits)
            due = [
                landing
                for landing in _not_replaced(landings)
                if landing.id in affected
                or landing.updated_at >= checked_at
                or (all_of and landing.session_id == all_of.id)
            ]
            for landing in due:
                if not self._is_being_replaced(landing):
                    await self._update_state(landing, tip, commits)
            if due or tip != old_tip:
                facts.put(db, fact, (tip, started_at))

    async def brought_back_by(self, landing: Landing, tip: str, tree: str) -> Landing | None:
        """Return a landing that this one may reapply, undone since the user last confirmed it."""
        repo, session = Path(landing.repo_path), self._registry.sessions[landing.session_id]
        for undone in _not_replaced(self._landed_on((landing.repo_path, landing.base_branch))):
            if undone.state != "undone" or undone.undone_at < landing.confirmed_at:
                continue
            is_related = (
                undone.session_id == session.id
                or session.own_workspace.forked_at  # It began from the work of other sessions.
                or (
                    not undone.reverted
                    and await git.is_ancestor(repo, undone.base_commit, landing.head)
                )
            )
            if is_related:
                paths = await self._paths_of(undone)
                if paths is None or paths.intersection(await Patch(repo, tip, tree).paths()):
                    return undone
        return None

    def _is_being_replaced(self, landing: Landing) -> bool:
        """Say whether a later landing of the session may be what put the work on the branch.

        A landing moves the branch before it is recorded as landed.
        """
        return landing.state == "undone" and any(
            other.session_id == landing.session_id
            and ((other.is_active and other.passed) or other.landed_at > landing.undone_at)
            for other in self._all()
        )

    def _landed_on(self, base: Branch) -> list[Landing]:
        return [
            landing
            for landing in self._all()
            if landing.has_landed_once and (landing.repo_path, landing.base_branch) == base
        ]

    async def _affected(
        self, landings: list[Landing], old_tip: str | None, tip: str, commits: set[str]
    ) -> set[str]:
        """Return the ids of the landings whose state a move of the branch may have changed."""
        repo = Path(landings[0].repo_path)
        if old_tip == tip:
            return set()
        how = ("--left-right", "--first-parent")
        moved = old_tip and await git.ask(repo, "rev-list", *how, f"{old_tip}...{tip}")
        if not (old_tip and moved):
            return {landing.id for landing in landings}
        is_rewritten = "<" in moved and not await git.is_ancestor(repo, old_tip, tip)
        dropped = (await git.git(repo, "rev-list", old_tip, f"^{tip}")).split() * is_rewritten
        found = {one.id for one in landings if one.state == "undone" or one.base_commit in dropped}
        if {line[1:] for line in moved.split()} - commits:  # Not all of them are landings.
            changed = await Patch(repo, old_tip, tip).paths()
            for landing in landings:
                if (await self._paths_of(landing) or frozenset()).intersection(changed):
                    found.add(landing.id)
        return found

    async def _update_state(self, landing: Landing, tip: str, commits: set[str]) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        patch = await _patch_of(landing)
        commit: str | None = landing.base_commit
        if not await git.is_ancestor(repo, landing.base_commit, tip):
            commit = patch and await landed_commits.copy_of(patch, tip)
        if commit is None:
            if landing.pushed and await landed_commits.is_on_a_remote(
                repo, landing.base_commit, branch
            ):
                note = f"The remote has it, but your own {branch} does not, so pull it."
                await self._set(landing, state="landed", note=note)
            else:
                note = f"It landed, but {branch} has since been reset or rewritten without it."
                await self._set(landing, state="undone", note=note, reverted=None)
            return
        # Later edits to the same lines can hide a revert, so one that was seen is remembered.
        known = landing.reverted and await git.is_ancestor(repo, landing.reverted, tip)
        if known:
            is_reverted = patch and not await patch.is_in(tip)
        else:
            is_reverted = patch and await landed_commits.is_reverted(patch, commit, tip, commits)
        if is_reverted:
            note = f"It landed, but has since been reverted on {branch}."
            reverted = landing.reverted if known else tip
            await self._set(landing, state="undone", note=note, reverted=reverted, rewritten=commit)
        elif landing.state == "undone" or commit != landing.base_commit:
            moved = "Its commit has been amended or rebased, and keeps all of its changes."
            note = moved if commit != landing.commit else f"It is on {branch} again."
            await self._set(landing, state="landed", note=note, reverted=None, rewritten=commit)

    async def _set(self, landing: Landing, **fields: object) -> None:
        """Store a landing's new state and the resulting diff bases in one transaction."""
        session = self._registry.sessions.get(landing.session_id)
        if session is None or all(getattr(landing, name) == new for name, new in fields.items()):
            return
        if fields["state"] != landing.state:
            fields["undone_at"] = now_ms() if fields["state"] == "undone" else 0
        changed, workspace = replace(landing, **fields), session.own_workspace
        while True:
            before = workspace.landed
            own = self._landed_on((landing.repo_path, landing.base_branch))
            own = [changed if o is landing else o for o in own if o.session_id == session.id]
            landed = await _what_has_landed(session, own)
            if workspace.landed is before:  # Otherwise another landing just finished, so retry.
                break
        for dependent in self._registry.sessions.values():  # Update sessions that began from it.
            theirs = dependent.workspace
            if theirs and theirs.landed and theirs.landed.commit == landing.base_commit:
                theirs.landed = replace(theirs.landed, commit=changed.base_commit)
                self._registry.save(dependent)
        workspace.landed = landed
        self._registry.save(session)
        self._update(landing, **fields)

    async def _paths_of(self, landing: Landing) -> frozenset[str] | None:
        if landing.id not in self._paths and (patch := await _patch_of(landing)):
            self._paths[landing.id] = frozenset(await patch.paths())
        return self._paths.get(landing.id)


def _not_replaced(landings: list[Landing]) -> list[Landing]:
    """Leave out each undone landing whose session has landed again since."""
    last = {landing.session_id: landing for landing in landings}
    return [
        landing
        for landing in landings
        if landing.state == "landed"
        or last[landing.session_id] is landing
        or last[landing.session_id].landed_at < landing.undone_at
    ]


async def _patch_of(landing: Landing) -> Patch | None:
    """Return what a landing put on its base, unless git has since discarded those commits."""
    repo, commit = Path(landing.repo_path), landing.commit
    if commit and commit == landing.onto:  # The base had all of the work already.
        start = await git.ask(repo, "merge-base", commit, landing.head)
        return Patch(repo, start, landing.head) if start else None
    for after in filter(None, (commit, landing.rewritten)):
        if before := await git.commit_of(repo, f"{after}^"):
            return Patch(repo, before, after)
    return None


async def _what_has_landed(session: SessionRecord, landings: list[Landing]) -> Landed | None:
    """Return the point from which a session's changes count, given its landings, oldest first."""
    landed: Landed | None = None
    undone_at = 0
    for landing in landings:
        if landing.landed_at < undone_at:
            continue  # This landing built on an earlier one that has been undone.
        undone_at = landing.undone_at
        if landing.state == "landed":
            landed = Landed(landing.head, landing.base_commit, landing.from_branch)
        elif landing.reverted and landing.onto:
            # The history of the base still has the work, so the merge base would hide it.
            earlier = replace(session.own_workspace, landed=landed).seen_from(landing.from_branch)
            fork = await merging.fork_point(earlier, landing.head, landing.onto)
            landed = Landed(fork.commit, landing.reverted, landing.from_branch)
    return landed
