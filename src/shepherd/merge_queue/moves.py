"""Moves a base branch to a landing, or to a batch of them, that has passed its checks.

The commits are stored before any branch moves. After a crash, a landing has happened if and only
if the base branch contains its commit. A batch moves the branch once, so it lands whole or not at
all, and no commit that was tested only as part of it ever becomes the tip.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.landings import Landing
from shepherd.domain.session import Landed, SessionRecord
from shepherd.git import branches, git, hooks, pushing
from shepherd.merge_queue import previews
from shepherd.merge_queue.landings import Landings
from shepherd.sessions.registry import SessionRegistry
from shepherd.store.database import Database
from shepherd.workspaces.repo_config import LandingRules


@dataclass(eq=False)
class Moves:
    _db: Database
    _registry: SessionRegistry
    _landings: Landings

    async def obstacle(self, landing: Landing) -> branches.Obstacle | None:
        """Return what in the user's checkout is in the way of a landing that has passed."""
        copied = self._registry.sessions[landing.session_id].own_workspace.changes
        repo = Path(landing.repo_path)
        return await branches.obstacle(repo, landing.base_branch, *landing.move, copied)

    async def move(
        self, group: Sequence[Landing], rules: LandingRules, git_hooks: hooks.Installed
    ) -> branches.Obstacle | None:
        """Push and move the branch, unless one of the landings has been cancelled."""
        async with self._landings.deciding_on(landing.session_id for landing in group):
            is_wanted = all(landing.is_active for landing in group)
            return await self._move(group, rules, git_hooks) if is_wanted else None

    async def _move(
        self, group: Sequence[Landing], rules: LandingRules, git_hooks: hooks.Installed
    ) -> branches.Obstacle | None:
        first, sessions = group[0], [self._registry.sessions[one.session_id] for one in group]
        repo, branch, (old, new) = Path(first.repo_path), first.base_branch, first.move
        workspace = sessions[0].own_workspace
        obstacle = await self.obstacle(first)
        if obstacle is None and not first.pushed:
            obstacle = await _hook_obstacle(sessions, git_hooks, branch, old, new)
        if obstacle is None and rules.push_to and not first.pushed:
            with_hook = "pre-push" in git_hooks.names
            await pushing.push(repo, rules.push_to, new, branch, with_hook=with_hook)
            for landing in group:
                self._landings.advance(landing, pushed=True)
            await self._db.committed()
        replaced = None if obstacle else await previews.about_copied_changes(workspace, old, new)
        try:
            obstacle = obstacle or await branches.move(
                repo, branch, old, new, "shepherd land", workspace.changes
            )
        except ToolFailed as error:
            if first.pushed:
                raise ToolFailed(f"It has been pushed to {rules.push_to}. But {error}") from None
            raise
        if not await git.is_ancestor(repo, new, f"refs/heads/{branch}"):
            return obstacle
        first.remarks = " ".join(filter(None, (first.remarks, replaced))) or None
        for landing in group:
            await self.record(landing)
        return None

    async def record(self, landing: Landing, note: str = "") -> None:
        """Mark a landing as landed, once its commit is on the base branch or its remote."""
        assert landing.commit is not None
        repo, session = Path(landing.repo_path), self._registry.sessions[landing.session_id]
        tree = await git.tree_of(repo, landing.head)
        # Sessions that started from this work, which the base now has in another commit.
        dependents = [
            (other, theirs)
            for other in self._registry.listed()
            if (theirs := other.workspace) and theirs.forked_at and not theirs.landed
            if theirs.repo_path == landing.repo_path
            and await git.tree_of(repo, theirs.base_commit) == tree
        ]
        ref = f"refs/shepherd/landings/{landing.id}"
        await git.git(repo, *branches.NO_HOOKS, "update-ref", ref, landing.head)
        session.own_workspace.landed = Landed(landing.head, landing.commit, landing.from_branch)
        self._registry.save(session)
        for dependent, theirs in dependents:
            theirs.landed = Landed(work=theirs.base_commit, commit=landing.commit)
            self._registry.save(dependent)
        kept = landing.note if landing.state == "testing" else None
        note = " ".join(filter(None, (note or kept, landing.remarks)))
        self._landings.update(landing, state="landed", note=note or None, files=[])


async def _hook_obstacle(
    sessions: Sequence[SessionRecord], git_hooks: hooks.Installed, branch: str, old: str, new: str
) -> branches.Obstacle | None:
    """Return an obstacle if the checkout's hooks are unsafe to run, or the branch is locked."""
    repo = git_hooks.repo
    confined = {session.own_workspace.branch for session in sessions if session.sandboxed}
    runs_in_checkout = set(git_hooks.names) - set(hooks.COMMIT_HOOKS)
    if runs_in_checkout and confined and (own := await git.current_branch(repo)) in confined:
        why = (
            f"{repo} has {own} checked out, so your git hooks could run the agent's files outside "
            "its sandbox. It lands once you switch to another branch."
        )
        return branches.Obstacle(why, [])
    is_guarded = "reference-transaction" in git_hooks.names
    if is_guarded and not await hooks.check_ref_update(repo, branch, old, new):
        return branches.Obstacle(f"git cannot lock {branch} yet, and is asked again shortly.", [])
    return None
