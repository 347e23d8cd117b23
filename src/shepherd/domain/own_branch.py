"""Requires the user's confirmation for work that is not on the session's own branch."""

from shepherd.domain.errors import WrongState
from shepherd.domain.session import DETACHED, SessionRecord, Snapshot


class OnAnotherBranch(WrongState):
    pass


def source_of(snapshot: Snapshot) -> str:
    """Return the branch name that the user must give to confirm where the work comes from."""
    return snapshot.head_branch or DETACHED


def require_confirmed(session: SessionRecord, snapshot: Snapshot, from_branch: str | None) -> None:
    """Raise OnAnotherBranch unless the work is on its own branch, or on the one that is named."""
    source, note = source_of(snapshot), session.branch_note_for(snapshot)
    if from_branch is None and note:
        raise OnAnotherBranch(
            f"{note} Have the agent put its work on its own branch, or look at the diff and "
            f"confirm with `--from-branch {source}` (`fromBranch` in the API)."
        )
    if from_branch not in (None, source):
        raise OnAnotherBranch(
            f"{session.name} is on {source}, not on {from_branch}. Look at its diff again."
        )
