"""A session's work as the main repo sees it: its snapshot, and what that changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import WrongState
from shepherd.domain.events import SnapshotTaken
from shepherd.domain.frames import SnapshotChange
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.git import clone_refs, git, merging
from shepherd.git.snapshots import Purpose
from shepherd.sessions.registry import SessionRegistry
from shepherd.store.event_bus import EventBus
from shepherd.workspaces.change_watches import ChangeWatches
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.protocol import snapshot_ref


class BaseRelation(NamedTuple):
    """How a commit relates to its base branch."""

    tip: str
    fork: merging.ForkPoint
    base_is_gone: bool


@dataclass(eq=False)
class Work:
    _events: EventBus
    _registry: SessionRegistry
    _workspaces: Workspaces
    _watches: ChangeWatches

    async def snapshot(self, session: SessionRecord, purpose: Purpose = "asked") -> Snapshot:
        """Return the work as it stands now, which for an archived session is its last snapshot."""
        repo_of(session)
        async with self._workspaces.in_use[session.id]:
            # A node may deliver its final snapshot after the session was archived.
            if not session.archived_at or purpose == "final":
                taking = self._workspaces.snapshot(session, purpose)
                self._record_snapshot(session, await self._watches.note(session, taking))
        if session.snapshot is None:
            raise WrongState(f"{session.name} has no snapshot. Restore it, and try again.")
        return session.snapshot

    async def snapshot_if_changed(self, session: SessionRecord, purpose: Purpose) -> Snapshot:
        """Like `snapshot`, but run no git if the workspace is known to be as it was."""
        if session.snapshot and self._watches.is_unchanged(session):
            return session.snapshot
        return await self.snapshot(session, purpose)

    async def keep_last_snapshot(self, session: SessionRecord) -> None:
        """Fall back to the last good snapshot when no new one can be taken."""
        async with self._workspaces.in_use[session.id]:
            if last := await self._workspaces.last_good_snapshot(session):
                self._record_snapshot(session, last)

    async def replace_snapshot(self, session: SessionRecord, snapshot: Snapshot) -> None:
        """Choose the files of the next run of a session that is on no node just now."""
        async with self._workspaces.in_use[session.id]:
            ref = snapshot_ref(session)
            await git.git(repo_of(session), "update-ref", "--create-reflog", ref, snapshot.commit)
            self._record_snapshot(session, snapshot)

    async def require_unchanged(self, session: SessionRecord, head: str | None) -> Snapshot:
        """Return the work, having checked that its files are still those of ``head``."""
        snapshot, repo = await self.snapshot(session), repo_of(session)
        if head and head != snapshot.commit and await git.tree_of(repo, head) != snapshot.tree:
            raise WrongState(
                f"The work of {session.name} is no longer {head[:12]}. Look at its diff again."
            )
        return snapshot

    async def standing(self, session: SessionRecord, head: str) -> BaseRelation:
        workspace = session.own_workspace.seen_from(session.other_branch)
        git.require_repo(Path(workspace.repo_path))
        tip = await merging.base_tip(workspace)
        usable = tip or workspace.forked_at or workspace.base_commit
        return BaseRelation(usable, await merging.fork_point(workspace, head, usable), tip is None)

    async def adds_something(self, session: SessionRecord, snapshot: Snapshot) -> bool:
        if snapshot.blocker:  # Such as files that were too large for it.
            return True
        repo, (tip, fork, _) = repo_of(session), await self.standing(session, snapshot.commit)
        merged = await merging.onto(repo, tip, snapshot.commit, fork)
        return not merged.clean or merged.tree != await git.tree_of(repo, tip)

    async def is_landed(self, session: SessionRecord) -> bool:
        """Say whether the base, here or on its forge, holds all of the last snapshot."""
        snapshot, pull = session.snapshot, session.pull_request
        if snapshot is None or not await git.commit_of(repo_of(session), snapshot.commit):
            return False
        if await self._has_side_work(session, snapshot):
            return False
        merged_head = pull["head"] if pull and pull["state"] == "merged" else None
        if merged_head and await git.tree_of(repo_of(session), merged_head) == snapshot.tree:
            return True
        gone = await merging.base_tip(session.own_workspace) is None
        return not gone and not await self.adds_something(session, snapshot)

    async def is_unlanded(self, session: SessionRecord, head: str) -> bool:
        """Say whether the work still has the files of ``head``, and the base still lacks them."""
        snapshot = session.snapshot
        if snapshot is None or await git.tree_of(repo_of(session), head) != snapshot.tree:
            return False
        landed = session.own_workspace.landed
        if session.branch_note and not (landed and landed.work == snapshot.commit):
            # The snapshot is of another branch, so the session's own work may still be unlanded.
            return True
        return not await self.is_landed(session)

    async def _has_side_work(self, session: SessionRecord, snapshot: Snapshot) -> bool:
        """Say whether a clone has stashes, or branches with commits that the snapshot lacks."""
        known = (snapshot.original or snapshot.commit, session.own_workspace.base_commit)
        repo, kept = repo_of(session), snapshot.refs
        return kept is not None and await clone_refs.has_unreachable_work(repo, kept, known)

    def _record_snapshot(self, session: SessionRecord, snapshot: Snapshot) -> None:
        last, session.snapshot = session.snapshot, snapshot
        if snapshot != last:
            self._registry.save(session)
            change: SnapshotChange = {
                "id": session.id,
                "snapshot": snapshot.commit,
                "headBranch": session.head_branch,
                "branchNote": session.branch_note,
            }
            self._events.publish(SnapshotTaken(change, session))
            if last and session.review and session.review.tree in (last.tree, snapshot.tree):
                self._registry.announce(session)


def repo_of(session: SessionRecord) -> Path:
    """Raises RepoGone if it is no longer there."""
    git.require_repo(repo := Path(session.own_workspace.repo_path))
    return repo
