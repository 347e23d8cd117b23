"""Derives an agent's state from polls of its status file and screen.

Hooks take precedence: polling overrules them only with a view that has been stable for a while.
"""

from zlib import crc32

from msgspec.structs import replace

from shepherd.domain.observations import CommandsSeen, Dialog, Polled, StatusReport, View
from shepherd.domain.state import AgentState, OpenRequest
from shepherd.domain.step import Step

SETTLE_MS = 700
# The longer wait, for a view that may just be lagging behind a hook or running ahead of one.
STALE_SETTLE_MS = 3_000
_PROMPT_TAKEN_WITHIN_MS = 10_000
# How long a start may show the same unknown screen. On a busy machine, it stays blank for longer.
_UNKNOWN_SCREEN_MS = 15_000
_BLANK_SCREEN_MS = 60_000
_KNOWN_SCREEN = -1  # It differs from the `progress` of every screen.
# After Esc during a Stop hook, the status file says "idle" before the Interrupt hook is sent.
_INTERRUPT_REPORTED_WITHIN_MS = 500


def apply_poll(step: Step, poll: Polled) -> None:
    state = step.state
    (_apply_screen_only if state.has_channel else _apply_poll_view)(step, poll)
    if state.phase == "starting":
        detect_stalled_start(step, poll)
    if state.has_channel:
        return
    asks = any(r.origin == "screen" and r.kind != "dialog" for r in state.requests)
    if state.only_start_hook and (asks or state.phase not in ("starting", "ready")):
        state.hook_at = 0  # A turn has begun with no hook to say so, so polling takes over.


def _apply_screen_only(step: Step, poll: Polled) -> None:
    """Notice what a control channel leaves out: a stall, and the terminal's own dialogs."""
    state, screen = step.state, poll.screen
    if screen is None:
        return
    dialog = screen.dialog
    view: View | None = "dialog" if dialog and dialog.kind == "dialog" else None
    if view != state.view:
        state.view, state.view_at = view, poll.at
    step.close(lambda request: request.origin == "screen" and not shows(poll, request))
    for plan in [r for r in state.requests if r.kind == "plan" and r.hold is None]:
        if shows(poll, plan):
            step.update(replace(plan, shown=True))
        elif plan.shown or poll.at - plan.created_at >= _UNKNOWN_SCREEN_MS:
            step.close(lambda request: request.kind == "plan")
    if state.requests:
        return
    if view and dialog and poll.at - max(state.view_at, state.request_closed_at) >= SETTLE_MS:
        step.open_dialog(dialog, "screen", fingerprint(None, dialog))
    _detect_stall(step, poll)


def _apply_poll_view(step: Step, poll: Polled) -> None:
    state = step.state
    if poll.attended:
        _hand_hidden_requests_to_terminal(step)
    view = view_of(poll)
    if view is None:
        if state.stopping and state.view is None:  # Polling cannot read this agent at all.
            step.confirm_stop()
        return
    if view != state.view:
        state.view, state.view_at = view, poll.at
    _update_conversation(step, poll)
    if view == "dialog":
        _dialog_open(step, poll)
        return
    _no_dialog_open(step, poll)
    if state.stopping and _has_stopped(state, poll):
        step.confirm_stop()
    elif _has_settled(state, poll):
        _update_phase(step, poll, view)
    _detect_stall(step, poll)


def apply_commands(step: Step, observed: CommandsSeen) -> None:
    """Once its background commands are quiet, an agent that has answered is finished."""
    state = step.state
    if observed.running is not None:
        step.set_commands(observed.running)
    only_commands_run = state.view == "background" and not state.live_subagents
    # A command that has just ended starts a turn of its own.
    has_settled = observed.at - max(state.view_at, state.phase_at) >= SETTLE_MS
    still_quiet = bool(state.commands) and all(command.quiet for command in state.commands)
    is_quiet = has_settled and (observed.quiet or still_quiet)
    if state.phase == "finished" and only_commands_run and is_quiet:
        state.commands = [replace(command, quiet=True) for command in state.commands]
        state.tasks = []


def view_of(poll: Polled) -> View | None:
    report, screen = poll.report, poll.screen
    if screen and screen.limit_menu:
        return "idle"  # The menu needs no answer, and is closed before a message is typed.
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
    """Return the open dialog, with as much detail as the poll provides."""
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
        # The status file may have been found after the request opened, as happens when `claude` is
        # a wrapper script.
        was_open_then = poll.report is not None and poll.report.since <= request.created_at
        reports = (poll.report, None) if was_open_then else (poll.report,)
        return any(request.digest == fingerprint(report, dialog) for report in reports)
    is_same = request.needle in dialog.content if request.needle else request.kind == "plan"
    return dialog.kind == request.kind and is_same


def fingerprint(report: StatusReport | None, dialog: Dialog) -> str:
    # The timestamp distinguishes two dialogs with the same text.
    return f"{report.since if report else 0}:{crc32(dialog.content.encode())}"


def _hand_hidden_requests_to_terminal(step: Step) -> None:
    """Release sub-agents' held hooks, since the terminal shows no dialog while they are held."""
    for request in step.state.requests:
        if request.agent_id and request.hold is not None and not request.shown:
            step.release(request.hold)
            step.update(replace(request, hold=None))


def _update_conversation(step: Step, poll: Polled) -> None:
    state = step.state
    if poll.report is None or (reported := poll.report.claude_session_id) is None:
        return
    if reported in (state.claude_session_id, state.other_conversation):
        state.claude_session_id, state.other_conversation = reported, None
    elif poll.at - state.hook_at >= SETTLE_MS:
        state.claude_session_id, state.switching = reported, False
        if poll.report.job_id:
            state.hook_at = 0  # A job that another agent's daemon has started lacks our token.
        elif state.phase not in ("starting", "working"):
            step.enter("ready")


def _dialog_open(step: Step, poll: Polled) -> None:
    state, dialog = step.state, dialog_of(poll)
    assert dialog is not None
    if state.phase == "limit" and poll.screen is None and dialog.kind == "dialog":
        return  # Without a screen to check, assume that this is the usage limit menu.
    state.stalled = False
    step.close(lambda request: request.origin == "screen" and not shows(poll, request))
    showing = [request for request in state.requests if shows(poll, request)]
    if showing:
        if all(request.origin == "hook" for request in showing):
            step.close(lambda request: request.shown and request not in showing)
        step.update(replace(showing[0], shown=True))
        return
    if state.requests and dialog.kind != "dialog":
        # The dialog's text is truncated or reworded. With only one request open, it is that one's.
        if len(state.requests) == 1 and not (state.requests[0].agent_id and state.requests[0].hold):
            step.update(replace(state.requests[0], shown=True))
        return
    # Wait for the dialog to be drawn, for its hook to arrive, and for an answered dialog to close.
    is_drawn = poll.screen is not None and poll.screen.dialog is not None
    hook_is_due = state.hook_at and dialog.kind != "dialog"
    held_ms = poll.at - max(state.view_at, state.request_closed_at)
    if held_ms >= (SETTLE_MS if is_drawn and not hook_is_due else STALE_SETTLE_MS):
        step.open_dialog(dialog, "screen", fingerprint(poll.report, dialog))


def _no_dialog_open(step: Step, poll: Polled) -> None:
    """No hook fires when a person approves in the terminal, so this is how that is noticed."""

    def is_over(request: OpenRequest) -> bool:
        if not request.is_from_agent or request.created_at >= poll.at:
            return False
        if request.shown or request.origin == "notice":
            return True
        # The dialog opened and closed between two polls.
        changed_since = poll.report is not None and poll.report.since > request.created_at
        return changed_since and request.agent_id is None

    step.close(is_over)


def _has_stopped(state: AgentState, poll: Polled) -> bool:
    """Say whether the agent is back at its prompt, so that every Stop hook has let it stop."""
    report, screen = poll.report, poll.screen
    idle_since = report.since if report else state.view_at
    is_new = (report.since if report else poll.at) >= state.phase_at
    if state.view == "working" or state.prompt_follows or not is_new:
        return False
    if screen and (screen.busy or screen.ending not in (None, "finished")):
        return False
    if screen and screen.shows_duration:
        return True
    return poll.at - max(idle_since, state.phase_at) >= _INTERRUPT_REPORTED_WITHIN_MS


def _has_settled(state: AgentState, poll: Polled) -> bool:
    # If hooks work, a hook reports the end of the turn. Only interrupts in older versions send
    # none.
    interrupted = poll.screen is not None and poll.screen.ending == "interrupted"
    hook_is_due = state.phase in ("starting", "working") and not interrupted
    stale = state.hook_at and (hook_is_due or not _changed_since_phase(state, poll))
    held_ms = poll.at - max(state.view_at, state.phase_at)
    return held_ms >= (STALE_SETTLE_MS if stale else SETTLE_MS)


def _changed_since_phase(state: AgentState, poll: Polled) -> bool:
    return poll.report is not None and poll.report.since > state.phase_at


def _update_phase(step: Step, poll: Polled, view: View) -> None:
    state = step.state
    if view == "working":
        # The status file also says "busy" while only background sub-agents work.
        if state.phase != "working" and not (state.tasks and state.hook_at):
            step.enter("working")
        return
    missed_a_turn = not state.hook_at and _changed_since_phase(state, poll)
    ends_turn = state.phase in ("starting", "working") or missed_a_turn
    if view == "background":
        if ends_turn and not state.tasks and not state.stopping:
            state.tasks = ["unnamed"]
    elif not (poll.screen and poll.screen.limit_menu):  # The menu hides any background work.
        state.tasks, state.commands = [], []
        step.presume_ended(state.live_subagents)
    if ends_turn:
        _turn_is_over(step, poll)


def _turn_is_over(step: Step, poll: Polled) -> None:
    state, screen = step.state, poll.screen
    ending = screen.ending if screen else None
    if state.phase == "starting" and not state.awaits_prompt:
        step.enter("ready")  # What a resumed conversation shows is old.
    elif state.stopping and ending in (None, "finished"):
        step.confirm_stop()
    elif ending == "limit" and _was_just_interrupted(state, poll):
        # The interrupt cancelled the wait for the limit to reset, but the notice is still shown.
        step.enter("interrupted")
    elif screen and ending:
        step.end_turn(ending, screen.message)
    elif state.phase == "working":
        # An interrupt before any output leaves nothing on screen but the prompt, back in the box.
        step.end_turn("interrupted" if poll.draft else "finished")
    elif state.phase != "starting":
        step.enter(state.phase, state.message)
    elif poll.at - state.view_at >= _PROMPT_TAKEN_WITHIN_MS and not (screen and screen.is_unknown):
        step.enter("ready")


def _was_just_interrupted(state: AgentState, poll: Polled) -> bool:
    changed_at = poll.report.since if poll.report else poll.at
    return state.phase == "interrupted" and changed_at - state.phase_at < STALE_SETTLE_MS


def detect_stalled_start(step: Step, poll: Polled) -> None:
    """A start that stays on a screen which we cannot read may be waiting for a key."""
    state, screen = step.state, poll.screen
    if screen is None:
        return
    if not screen.is_unknown or view_of(poll) == "dialog":
        state.stalled, state.message, state.progress = False, "", _KNOWN_SCREEN
        return
    progress = screen.progress + poll.setting_up  # The end of the set-up is progress too.
    if progress != state.progress:
        state.progress, state.progress_at = progress, poll.at
    if poll.setting_up:
        limit_ms, what = poll.stall_after_ms, "The set-up command prints nothing more"
    elif screen.message:
        limit_ms = min(_UNKNOWN_SCREEN_MS, poll.stall_after_ms)
        what = "Its start waits at a screen that Shepherd does not know"
    else:
        limit_ms, what = _BLANK_SCREEN_MS, "Its CLI has shown nothing since it was started"
    state.stalled = poll.at - max(state.progress_at, state.phase_at) >= limit_ms
    if state.stalled:  # An earlier dialog has been answered in the terminal.
        unchanged_since = state.progress_at
        step.close(lambda request: request.origin == "screen")
        state.progress_at = unchanged_since
    shown = f" It shows: {screen.message}" if screen.message else ""
    state.message = f"{what}. Open its terminal.{shown}" if state.stalled else ""


def _detect_stall(step: Step, poll: Polled) -> None:
    state, screen = step.state, poll.screen
    if state.phase != "working":
        return
    if screen:
        if not state.has_channel:
            state.retrying = screen.retrying and poll.at > state.hook_at
        if screen.progress != state.progress:
            state.progress, state.progress_at = screen.progress, poll.at
    state.stalled = poll.at - max(state.progress_at, state.phase_at) >= poll.stall_after_ms
