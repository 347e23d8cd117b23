"""Says why a session cannot be rewound just now, and why a snapshot cannot be brought back."""

from shepherd.domain.checkpoints import Checkpoint, History
from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord, Snapshot


def require_at_rest(session: SessionRecord, queued_messages: int) -> None:
    state, name = session.state, session.name
    if queued_messages:
        raise WrongState(
            f"Messages are waiting for {name}, and were not meant for an earlier turn. "
            "Withdraw them first: see `shepherd messages`."
        )
    if state.catching_up or session.host_note:
        raise WrongState(f"It is not known what {name} is doing just now. Try again later.")
    if state.unreadable and not state.ended:
        raise WrongState(f"Shepherd cannot tell whether {name} is working. Quit its agent first.")
    is_about_to_work = state.phase == "starting" and (state.awaits_prompt or session.setup)
    if state.phase == "working" or state.status.reason == "background" or is_about_to_work:
        raise WrongState(
            f"{name} is working. Wait for it or run `shepherd interrupt`, and try again. "
            "You can fork it at any time."
        )
    if any(not request.is_from_agent for request in state.requests):
        raise WrongState(f"{name} waits for your answer. Give that first, with `shepherd answer`.")


def whole_snapshot(checkpoint: Checkpoint) -> Snapshot:
    """Raise WrongState unless a workspace can be made just as it was at the checkpoint."""
    if checkpoint.snapshot is None:
        raise WrongState(
            f"The files of {checkpoint.label} are missing. {checkpoint.why_missing} "
            "Choose another checkpoint, or rewind only the conversation."
        )
    if why := why_not_whole(checkpoint.snapshot):
        raise WrongState(
            f"The files of {checkpoint.label} cannot be brought back. {why} "
            "Choose another checkpoint."
        )
    return checkpoint.snapshot


def why_not_whole(snapshot: Snapshot) -> str | None:
    if snapshot.in_progress not in (None, "bisect"):
        return f"No snapshot can hold a {snapshot.in_progress} that is neither done nor aborted."
    return snapshot.blocker


def includes(history: History, checkpoint: Checkpoint, tree: str | None, shipped_at: int) -> bool:
    """Say whether a checkpoint has the work that was landed or pushed with this tree and then.

    A later one must have it, because no rewind may go back past that work.
    """
    trees = {each.snapshot.tree for each in history.line_to(checkpoint) if each.snapshot}
    return checkpoint.created_at > shipped_at or tree in trees
