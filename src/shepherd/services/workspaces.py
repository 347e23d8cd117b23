"""A session's workspace: a linked worktree if it is trusted, and else a private clone."""

from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.names import slug
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.home import Home
from shepherd.hosts.sandbox import Sandboxes
from shepherd.services.clones import Clones
from shepherd.services.worktrees import Worktrees


class Workspaces:
    def __init__(self, home: Home, sandboxes: Sandboxes) -> None:
        self._home = home
        self._worktrees, self._clones = Worktrees(home), Clones(home, sandboxes)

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

    async def snapshot(self, session: SessionRecord) -> Snapshot:
        """Store the workspace as it stands under `refs/shepherd/`. Raises ToolFailed."""
        workspace, ref = _of(session), f"refs/shepherd/snapshots/{session.id}"
        if not Path(workspace.path).is_dir():
            raise ToolFailed(f"The workspace {workspace.path} is gone. Archive the session.")
        if session.sandboxed:
            return await self._clones.snapshot(session, ref)
        return await self._worktrees.snapshot(workspace, ref)

    async def put_away(self, session: SessionRecord) -> None:
        """Move the whole folder to the trash. The branch stays."""
        await self._kind(session).put_away(_of(session), session.id)

    async def bring_back(self, session: SessionRecord) -> bool:
        """Return whether the ignored files came back too, which they do while in the trash."""
        return await self._kind(session).bring_back(_of(session), session.id, session.snapshot)

    def _kind(self, session: SessionRecord) -> Worktrees | Clones:
        return self._clones if session.sandboxed else self._worktrees


def _of(session: SessionRecord) -> Workspace:
    assert session.workspace is not None
    return session.workspace
