"""Manages workspaces: a linked worktree for a trusted local session, and a clone for any other."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shepherd.domain.errors import ToolFailed
from shepherd.domain.names import slug
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.git import checkouts, git, snapshots
from shepherd.home import Home
from shepherd.hosts.environments import Environments
from shepherd.workspaces import clones
from shepherd.workspaces.protocol import WorkspaceKind, snapshot_ref
from shepherd.workspaces.worktrees import Worktrees


@dataclass(eq=False)
class Workspaces:
    _home: Home
    _worktrees: Worktrees
    _clones: WorkspaceKind
    _on_nodes: WorkspaceKind
    _environments: Environments

    def __post_init__(self) -> None:
        # Held while a workspace is snapshotted, moved to the trash or has its branch renamed.
        self.in_use: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def path_for(self, session: SessionRecord) -> str:
        """Return the workspace's path. For a remote session, only transcript copies are near it."""
        if session.has_clone:
            return str(self._home.work.sandboxes / session.id / "work" / slug(session.name))
        return str(self._home.work.workspaces / f"{slug(session.name)}-{session.id[:8]}")

    async def create(self, session: SessionRecord) -> None:
        with self._environments.for_git(session.environment):
            workspace = session.own_workspace
            if session.existing_work:  # It stays reachable whatever the agent does to its branch.
                start = workspace.changes or workspace.base_commit
                await clones.pin(Path(workspace.repo_path), session.id, start)
            await self._kind(session).create(workspace, session.id)

    async def discard(self, session: SessionRecord) -> None:
        await self._kind(session).discard(session.own_workspace, session.id)
        await clones.unpin(Path(session.own_workspace.repo_path), session.id)

    async def rename_branch(self, session: SessionRecord, name: str) -> None:
        if not session.has_clone:  # A clone's branch is out of the host's reach.
            async with self.in_use[session.id]:
                old = session.own_workspace.branch
                await self._worktrees.rename_branch(session.own_workspace, name)
                _note_new_branch(session, old)

    async def snapshot(self, session: SessionRecord, purpose: snapshots.Purpose) -> Snapshot:
        workspace = session.own_workspace
        git.require_repo(Path(workspace.repo_path))
        if not session.is_remote and not Path(workspace.path).is_dir():
            raise ToolFailed(f"The workspace {workspace.path} is gone. Archive the session.")
        with self._environments.for_git(session.environment):
            return await self._kind(session).snapshot(session, purpose)

    async def last_good_snapshot(self, session: SessionRecord) -> Snapshot | None:
        """Return the last snapshot, marked stale, for when a new one cannot be taken."""
        if (last := session.snapshot) and not session.has_clone:
            with suppress(ToolFailed):
                repo = Path(session.own_workspace.repo_path)
                last = await snapshots.with_later_commits(repo, last, snapshot_ref(session))
        return last and msgspec.structs.replace(last, stale=True)

    async def offer(self, session: SessionRecord, commit: str) -> None:
        await self._kind(session).offer(session, commit)

    async def move_to_trash(self, session: SessionRecord) -> None:
        async with self.in_use[session.id]:
            await self._kind(session).move_to_trash(session.own_workspace, session.id)

    def needs_trashing(self, session: SessionRecord) -> bool:
        """Say whether the workspace has not been completely moved to the trash yet."""
        if (workspace := session.workspace) is None:
            return False
        link = self._home.work_of(workspace.path).trash / session.id / "files" / ".git"
        return (not session.sandboxed and link.is_file()) or Path(workspace.path).exists()

    async def restore(self, session: SessionRecord) -> bool:
        workspace, old = session.own_workspace, session.own_workspace.branch
        git.require_repo(Path(workspace.repo_path))
        try:
            with self._environments.for_git(session.environment):
                return await self._kind(session).restore(workspace, session.id, session.snapshot)
        finally:
            _note_new_branch(session, old)

    async def create_scratch(self, scratch: SessionRecord, like: SessionRecord) -> None:
        """Check out a scratch record's commit, detached, with every path that ``like`` has."""
        patterns = await self.scratch_patterns(like)
        with self._environments.for_git(like.environment):
            await self._kind(scratch).create_scratch(scratch.own_workspace, scratch.id, patterns)

    async def scratch_patterns(self, like: SessionRecord) -> bytes:
        repo = Path(like.own_workspace.repo_path)
        return checkouts.union_of_patterns(
            await checkouts.sparse_patterns_of(repo),
            await checkouts.sparse_patterns_in(repo, like.snapshot),
        )

    async def forget_scratch(self, repo: Path, worktree: Path, place_id: str) -> None:
        await self._worktrees.forget(repo, worktree)
        await clones.unpin(repo, place_id)

    def _kind(self, session: SessionRecord) -> WorkspaceKind:
        if session.is_remote:
            return self._on_nodes
        return self._clones if session.sandboxed else self._worktrees


def _note_new_branch(session: SessionRecord, old: str) -> None:
    if session.snapshot and session.snapshot.head_branch == old:
        new = session.own_workspace.branch
        session.snapshot = msgspec.structs.replace(session.snapshot, head_branch=new)
