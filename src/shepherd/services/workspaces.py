"""A session's workspace: a linked worktree if it is trusted, and else a private clone."""

import asyncio
from collections import defaultdict
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.names import slug
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.home import Home
from shepherd.hosts.sandbox import Sandboxes
from shepherd.services import clones
from shepherd.services.clones import Clones
from shepherd.services.worktrees import Worktrees
from shepherd.tools import snapshots


class Workspaces:
    def __init__(self, home: Home, sandboxes: Sandboxes) -> None:
        self._home = home
        self._worktrees, self._clones = Worktrees(home), Clones(home, sandboxes)
        self.in_use: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # By a snapshot.

    def path_for(self, session: SessionRecord) -> str:
        if session.sandboxed:
            return str(self._home.sandboxes / session.id / "work" / slug(session.name))
        return str(self._home.workspaces / f"{slug(session.name)}-{session.id[:8]}")

    async def create(self, session: SessionRecord) -> None:
        await self._kind(session).create(_of(session), session.id)

    async def discard(self, session: SessionRecord) -> None:
        """Undo `create`, wherever it stopped. Only for a workspace that no agent has been in."""
        await self._kind(session).discard(_of(session), session.id)

    async def rename_branch(self, session: SessionRecord, name: str) -> None:
        if not session.sandboxed:  # A clone's branch is out of the host's reach.
            await self._worktrees.rename_branch(_of(session), name)

    async def snapshot(self, session: SessionRecord, purpose: snapshots.Purpose) -> Snapshot:
        """Store the workspace as it stands under `refs/shepherd/`. Raises ToolFailed."""
        workspace, ref = _of(session), f"refs/shepherd/snapshots/{session.id}"
        if not Path(workspace.path).is_dir():
            raise ToolFailed(f"The workspace {workspace.path} is gone. Archive the session.")
        if session.sandboxed:
            report = await self._clones.snapshot(session, purpose)
        else:
            report = await self._worktrees.snapshot(workspace, purpose)
        repo = Path(workspace.repo_path)
        taken = await snapshots.keep(repo, report, ref, session.snapshot, purpose)
        if workspace.branch_at:
            await clones.follow_branch(workspace, taken.head)
        return taken

    async def offer(self, session: SessionRecord, commit: str) -> None:
        """See to it that the agent's git has a commit of the main repo."""
        if session.sandboxed:
            await clones.pin(Path(_of(session).repo_path), session.id, commit)

    async def put_away(self, session: SessionRecord) -> None:
        """Move the whole folder to the trash. The branch stays."""
        async with self.in_use[session.id]:
            await self._kind(session).put_away(_of(session), session.id)

    async def bring_back(self, session: SessionRecord) -> bool:
        """Return whether the ignored files came back too, which they do while in the trash."""
        return await self._kind(session).bring_back(_of(session), session.id, session.snapshot)

    async def create_scratch(self, place: SessionRecord) -> None:
        """Check out a stand-in's base commit, on no branch."""
        await self._kind(place).create_scratch(_of(place), place.id)

    async def forget_scratch(self, repo: Path, worktree: Path, place_id: str) -> None:
        await self._worktrees.forget_scratch(repo, worktree)
        await clones.unpin(repo, place_id)

    def _kind(self, session: SessionRecord) -> Worktrees | Clones:
        return self._clones if session.sandboxed else self._worktrees


def _of(session: SessionRecord) -> Workspace:
    assert session.workspace is not None
    return session.workspace
