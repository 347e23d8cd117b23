"""What each kind of workspace does: a linked worktree, a clone, or a clone on a node."""

from typing import Protocol

from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.git.snapshots import Purpose


class WorkspaceKind(Protocol):
    async def create(self, workspace: Workspace, session_id: str) -> None: ...

    async def discard(self, workspace: Workspace, session_id: str) -> None:
        """Undo `create`, even a partial one. Only for a workspace that no agent has used."""

    async def create_scratch(
        self, workspace: Workspace, session_id: str, sparse_patterns: bytes
    ) -> None:
        """Check out the workspace's base commit on no branch, to run tests or a reviewer."""

    async def snapshot(self, session: SessionRecord, purpose: Purpose) -> Snapshot:
        """Store the workspace as it stands under `refs/shepherd/`. Raises ToolFailed."""

    async def offer(self, session: SessionRecord, commit: str) -> None:
        """Make a commit of the main repo available to the agent's git."""

    async def move_to_trash(self, workspace: Workspace, session_id: str) -> None:
        """Move the whole folder to the trash. The branch stays."""

    async def restore(
        self, workspace: Workspace, session_id: str, snapshot: Snapshot | None
    ) -> bool:
        """Restore the workspace. Return True if it came from the trash, with its ignored files."""


def snapshot_ref(session: SessionRecord) -> str:
    return f"refs/shepherd/snapshots/{session.id}"
