"""What a look at the status file and the screen means.

Hooks lead: polling overrules them only with a view that has held for a while.
"""

from zlib import crc32

from msgspec.structs import replace

from shepherd.domain.observations import Dialog, OwnReport, Polled, View
from shepherd.domain.state import AgentState, OpenRequest
from shepherd.domain.step import Step

SETTLE_MS = 700
# For a view that may only be slow to catch up with a hook, or ahead of one.
STALE_SETTLE_MS = 3_000
_PROMPT_TAKEN_WITHIN_MS = 10_000


def apply_poll(step: Step, poll: Polled) -> None:
    state = step.state
    if poll.attended:
        _hand_hidden_requests_to_terminal(step)
    view = view_of(poll)
    if view is None:
        return
    if view != state.view:
        state.view, state.view_at = view, poll.at
    _follow_conversation(step, poll)
    if view == "dialog":
        _dialog_open(step, poll)
        return
    _no_dialog_open(step, poll)
    if _has_settled(state, poll):
        _follow_view(step, poll, view)
    _watch_progress(step, poll)


def view_of(poll: Polled) -> View | None:
    report, screen = poll.report, poll.screen
    if report and report.view == "idle" and screen and screen.busy:
        return "working"  # On a busy machine the file is written late.
    if report:
        only_waits = screen is not None and screen.background and not screen.busy
        return "background" if report.view == "working" and only_waits else report.view
    if screen is None or (screen.dialog is None and screen.draft is None):
        return None
    if screen.dialog:
        return "dialog"
    return "working" if screen.busy else "background" if screen.background else "idle"


def dialog_of(poll: Polled) -> Dialog | None:
    """Return the open dialog, as far as it can be made out."""
    if view_of(poll) != "dialog":
        return None
    dialog = poll.screen.dialog if poll.screen else None
    dialog = dialog or Dialog(kind="dialog", title="A dialog is open in its terminal")
    if poll.report and dialog.kind == "dialog":
        return replace(dialog, kind=poll.report.waiting_for)
    return dialog


def shows(poll: Polled, request: OpenRequest) -> bool:
    """Say whether the dialog on the screen is provably this request's."""
    dialog = dialog_of(poll)
    if dialog is None:
        return False
    if request.origin == "screen":
        # The status file may have been found only since, as behind a wrapper script.
        was_open_then = poll.report is not None and poll.report.since <= request.created_at
        reports = (poll.report, None) if was_open_then else (poll.report,)
        return any(request.digest == _fingerprint(report, dialog) for report in reports)
    return dialog.kind == request.kind and bool(request.needle) and request.needle in dialog.content


def _fingerprint(report: OwnReport | None, dialog: Dialog) -> str:
    # The time tells two dialogs apart that read the same.
    return f"{report.since if report else 0}:{crc32(dialog.content.encode())}"


def _hand_hidden_requests_to_terminal(step: Step) -> None:
    """A sub-agent's request draws no dialog while it is held, so the person would not see it."""
    for request in step.state.requests:
        if request.agent_id and request.hold is not None and not request.shown:
            step.release(request.hold)
            step.update(replace(request, hold=None))


def _follow_conversation(step: Step, poll: Polled) -> None:
    state = step.state
    reported = poll.report.claude_session_id if poll.report else None
    if reported and reported != state.claude_session_id and poll.at - state.hook_at >= SETTLE_MS:
        state.claude_session_id, state.switching = reported, False
        if state.phase not in ("starting", "working"):
            step.enter("ready")


def _dialog_open(step: Step, poll: Polled) -> None:
    state, dialog = step.state, dialog_of(poll)
    assert dialog is not None
    state.stalled = False
    step.close(lambda request: request.origin == "screen" and not shows(poll, request))
    showing = [request for request in state.requests if shows(poll, request)]
    if showing:
        if all(request.origin == "hook" for request in showing):
            step.close(lambda request: request.shown and request not in showing)
        step.update(replace(showing[0], shown=True))
        return
    if state.requests and dialog.kind != "dialog":
        # Cut off or reworded, but there is no other request that it could belong to.
        if len(state.requests) == 1 and not (state.requests[0].agent_id and state.requests[0].hold):
            step.update(replace(state.requests[0], shown=True))
        return
    # Give it time to be drawn, its hook time to arrive, and one that was just answered time to go.
    is_drawn = poll.screen is not None and poll.screen.dialog is not None
    hook_is_due = state.hook_at and dialog.kind != "dialog"
    held_ms = poll.at - max(state.view_at, state.request_closed_at)
    if held_ms >= (SETTLE_MS if is_drawn and not hook_is_due else STALE_SETTLE_MS):
        step.open_dialog(dialog, "screen", _fingerprint(poll.report, dialog))


def _no_dialog_open(step: Step, poll: Polled) -> None:
    """No hook fires when a person approves in the terminal, so this is how that is noticed."""

    def is_over(request: OpenRequest) -> bool:
        if not request.is_the_agents or request.created_at >= poll.at:
            return False
        if request.shown or request.origin == "notice":
            return True
        # The dialog came and went between two looks.
        changed_since = poll.report is not None and poll.report.since > request.created_at
        return changed_since and request.agent_id is None

    step.close(is_over)


def _has_settled(state: AgentState, poll: Polled) -> bool:
    # Where hooks work, one will end the turn. Only an interrupt has none, in older versions.
    interrupted = poll.screen is not None and poll.screen.ending == "interrupted"
    hook_is_due = state.phase in ("starting", "working") and not interrupted
    stale = state.hook_at and (hook_is_due or not _changed_since_phase(state, poll))
    held_ms = poll.at - max(state.view_at, state.phase_at)
    return held_ms >= (STALE_SETTLE_MS if stale else SETTLE_MS)


def _changed_since_phase(state: AgentState, poll: Polled) -> bool:
    return poll.report is not None and poll.report.since > state.phase_at


def _follow_view(step: Step, poll: Polled, view: View) -> None:
    state = step.state
    if view == "working":
        # The status file also says "busy" while only background sub-agents work.
        if state.phase != "working" and not (state.tasks and state.hook_at):
            step.enter("working")
        return
    if view == "idle":
        state.tasks = []
        step.presume_ended(state.live_subagents)
    elif not state.tasks:
        state.tasks = ["unnamed"] if not state.hook_at or state.phase == "working" else []
    missed_a_turn = not state.hook_at and _changed_since_phase(state, poll)
    if state.phase in ("starting", "working") or missed_a_turn:
        _turn_is_over(step, poll)


def _turn_is_over(step: Step, poll: Polled) -> None:
    state, screen = step.state, poll.screen
    ending = screen.ending if screen else None
    if state.phase == "starting" and not state.awaits_prompt:
        step.enter("ready")  # What a resumed conversation shows is old.
    elif screen and ending:
        step.end_turn(ending, screen.last_words)
    elif state.phase == "working":
        # An interrupt before any output leaves nothing on screen but the prompt, back in the box.
        step.end_turn("interrupted" if screen and screen.draft else "finished")
    elif state.phase != "starting":
        step.enter(state.phase, state.message)
    elif poll.at - state.view_at >= _PROMPT_TAKEN_WITHIN_MS:
        step.enter("ready")


def _watch_progress(step: Step, poll: Polled) -> None:
    state, screen = step.state, poll.screen
    if state.phase != "working":
        return
    if screen:
        state.retrying = screen.retrying and poll.at > state.hook_at
        if screen.progress != state.progress:
            state.progress, state.progress_at = screen.progress, poll.at
    state.stalled = poll.at - max(state.progress_at, state.phase_at) >= poll.stall_after_ms
