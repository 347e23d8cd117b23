"""Derives the state of an agent that is known only by patterns for its title and screen."""

from shepherd.domain import poll_rules
from shepherd.domain.observations import Dialog, Polled, Screen, View
from shepherd.domain.poll_rules import SETTLE_MS
from shepherd.domain.step import Step

_UNKNOWN_AFTER_MS = 3_000
# A turn can be shorter than a poll, and a CLI can be slow to show that one has begun. If no poll
# saw the turn, it is over once the idle screen has stayed the same for this long.
_UNSEEN_TURN_MS = 5_000
_SLOW_START_MS = 15_000
_UNSEEN = "It is at its prompt, and was never seen at work. Look at its terminal."


def apply_poll(step: Step, poll: Polled) -> None:
    state, screen = step.state, poll.screen
    if screen is None:
        return
    is_blank = screen.is_unknown and not (screen.busy or screen.message)
    if state.phase == "starting" and (poll.setting_up or is_blank):
        state.view, state.view_at, state.unreadable = None, poll.at, False
        step.close(lambda request: request.origin == "screen")
        poll_rules.detect_stalled_start(step, poll)
        return
    if state.stalled and state.phase == "starting":
        state.message = ""
    view = _view_of(screen)
    if view != state.view:
        state.view, state.view_at = view, poll.at
    if state.phase != "working":
        state.turn_seen = False
    _note_progress(step, screen)
    step.close(lambda request: request.origin == "screen" and not poll_rules.shows(poll, request))
    held_ms = poll.at - state.view_at
    state.unreadable = view is None and (state.unreadable or held_ms >= _UNKNOWN_AFTER_MS)
    if screen.dialog:
        _dialog_open(step, screen.dialog)
    elif view == "working":
        if state.phase != "working":
            step.enter("working")
        state.turn_seen = True
    elif view == "idle" and poll.at - max(state.view_at, state.phase_at) >= SETTLE_MS:
        _at_its_prompt(step, screen)
    may_stall = view == "working" or state.unreadable
    state.stalled = may_stall and poll.at - state.progress_at >= poll.stall_after_ms


def _view_of(screen: Screen) -> View | None:
    if screen.dialog:
        return "dialog"
    return "working" if screen.busy else None if screen.draft is None else "idle"


def _note_progress(step: Step, screen: Screen) -> None:
    state = step.state
    if state.phase != "ready":
        state.progress_before_input = None
    elif screen.draft and state.progress_before_input is None:
        state.progress_before_input = state.progress
    if screen.progress != state.progress or state.view_at == step.at:
        state.progress, state.progress_at = screen.progress, step.at


def _dialog_open(step: Step, dialog: Dialog) -> None:
    state = step.state
    has_settled = step.at - max(state.view_at, state.request_closed_at) >= SETTLE_MS
    if has_settled and not any(request.origin == "screen" for request in state.requests):
        step.open_dialog(dialog, "screen", poll_rules.fingerprint(None, dialog))


def _at_its_prompt(step: Step, screen: Screen) -> None:
    state = step.state
    unchanged_ms = step.at - max(state.progress_at, state.phase_at)
    # What a resumed conversation shows of its last turn is old.
    shows_first_turn = screen.ending is not None and not state.prompted
    if state.phase == "working":
        has_ended = state.turn_seen or unchanged_ms >= _UNSEEN_TURN_MS
    elif state.phase == "ready":  # A person may have typed a prompt in the terminal.
        took_input = not screen.draft and state.progress_before_input not in (None, screen.progress)
        has_ended = shows_first_turn or (took_input and unchanged_ms >= _UNSEEN_TURN_MS)
    elif state.phase != "starting":
        return
    elif not state.awaits_prompt:
        # A CLI may draw its prompt before it has loaded the conversation, and lose what is typed.
        if screen.ending or not state.awaits_history or unchanged_ms >= _SLOW_START_MS:
            step.enter("ready")
        return
    else:
        has_ended = shows_first_turn or unchanged_ms >= _SLOW_START_MS
    if has_ended:
        is_unseen = state.phase == "starting" and screen.ending is None
        step.end_turn(screen.ending or "finished", _UNSEEN if is_unseen else screen.message)
        state.turn_seen = False
