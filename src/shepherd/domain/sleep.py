"""Says why an agent may not be put to sleep. Each reason completes "It cannot sleep: ..."."""

from shepherd.domain.observations import Polled
from shepherd.domain.session import SessionRecord

_ASKING_MODES = ("default", "plan", "acceptEdits")


def obstacle(session: SessionRecord, queued_messages: int) -> str | None:
    state = session.state
    reasons = (
        (session.is_remote, "it runs on a node, where its workspace would end with it"),
        (state.status.reason != "finished", f"it is {'/'.join(state.status)}, not finished"),
        (state.waking_to, "it is still waking"),
        (state.all_requests, "it has an open request"),
        (queued_messages or session.rewind, "a message or a rewind is waiting for it"),
        (state.commands, "it has a command running in the background"),
        (not state.hook_at, "it sends no events, so Shepherd cannot tell what it would lose"),
        (not state.has_no_timers, "it may have scheduled a prompt for itself"),
    )
    return next((reason for applies, reason in reasons if applies), None)


def obstacle_in_terminal(session: SessionRecord, poll: Polled) -> str | None:
    screen = poll.screen
    if poll.attended:
        return "its terminal is open"
    is_idle = poll.report is None or poll.report.view == "idle"
    if not is_idle or screen is None or screen.draft is None or screen.dialog or screen.busy:
        return "its terminal is not at its prompt"
    if screen.draft:
        return "its terminal has a draft"
    # A sandboxed agent can draw on its screen, so that must not loosen its next start.
    is_safe = not session.sandboxed or screen.mode in (None, session.mode_in_effect, *_ASKING_MODES)
    if screen.mode == "unknown" or not is_safe:
        return "it is in a permission mode that Shepherd could not give it again"
    return None
