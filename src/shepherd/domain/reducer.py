"""The one function that decides an agent's status, open requests and sub-agents."""

from msgspec.structs import replace

from shepherd.domain import observations as seen
from shepherd.domain import pattern_rules
from shepherd.domain.hook_rules import apply_hook
from shepherd.domain.poll_rules import apply_commands, apply_poll
from shepherd.domain.responses import RequestKind
from shepherd.domain.state import (
    AgentState,
    Effect,
    FinishedTurn,
    OpenRequest,
    Outcome,
    RevealRequest,
)
from shepherd.domain.step import Step

_MAX_REMEMBERED = 500
_MAX_HOST_REQUESTS = 10
_TURN_STARTS = seen.PromptSubmitted | seen.TurnStarted
_FROM_HOOKS = seen.Hook | seen.HoldEnded | seen.CatchingUp | seen.RequestRevealed


def advance(state: AgentState, observation: seen.Observation) -> tuple[AgentState, list[Effect]]:
    """Return the next state and what must be done about it. ``state`` is left as it was."""
    step = Step(state, observation.at)
    match observation:
        case seen.Hook() if state.asleep and not isinstance(observation, _TURN_STARTS):
            pass
        case seen.Hook():
            step.state.asleep = False
            apply_hook(step, observation)
        case seen.SleepChanged():
            step.state.asleep, step.state.mode_on_waking = observation.asleep, observation.mode
        case seen.Launched():
            _launched(step, observation)
        case seen.CatchingUp():
            step.state.catching_up = observation.is_behind
        case seen.Archived():
            step.end_process("archived")
            step.close_side(lambda _: True)
        case seen.Answered():
            _answered(step, observation)
        case seen.StepsNeedUser():
            _steps_need_user(step, observation)
        case seen.RequestRevealed() if request := state.request(observation.request_id):
            _reveal(step, request)
        case seen.RulingMade() if request := state.request(observation.request_id):
            step.update(replace(request, ruling=observation.ruling))
        case seen.UserNeeded(origin="question"):
            step.open_dialog(observation.dialog, "question", observation.key)
        case seen.HostRefused():  # A service or a shell can outlive the agent.
            _host_refused(step, observation)
        case _ if state.ended or state.asleep:
            pass
        case seen.Polled() if state.by_patterns:
            pattern_rules.apply_poll(step, observation)
        case seen.Polled():
            apply_poll(step, observation)
        case seen.CommandsSeen():
            apply_commands(step, observation)
        case seen.ProcessEnded():
            step.end_process(observation.how, observation.message)
            step.state.exit_code = observation.exit_code
        case seen.ChannelLost():
            step.close(lambda request: request.origin == "hook")
            step.presume_ended(state.live_subagents)
            step.state.has_channel, step.state.hook_at, step.state.source = False, 0, "poll"
        case seen.HoldEnded():
            _hold_ended(step, observation)
        case seen.UserNeeded():
            step.open_dialog(observation.dialog, observation.origin, observation.key)
        case seen.Remembered(likeness=likeness):
            step.state.remembered = [*state.remembered, likeness][-_MAX_REMEMBERED:]
        case seen.PhaseSeen(phase=phase):
            step.end_turn(phase)

    if step.state.waking_to and step.state.phase != "starting":
        _woken(step.state, step.state.waking_to)
    if step.state.status != state.status:
        step.state.status_at = observation.at
        by_hook = isinstance(observation, _FROM_HOOKS)
        confirms_hook = state.stopping and step.state.phase == "finished"
        if not (by_hook or confirms_hook):
            step.state.source = "poll"
    return step.state, step.effects


def _launched(step: Step, launch: seen.Launched) -> None:
    asleep = replace(step.state) if step.state.asleep else None
    step.end_process("starting")
    old = step.state
    step.state = AgentState(
        request_prefix=old.request_prefix,
        request_count=old.request_count,
        remembered=old.remembered,
        decided_hosts=old.decided_hosts,
        side_requests=old.side_requests,
        subagents=old.subagents,
        prompted=old.prompted,
        phase="starting",
        phase_at=launch.at,
        status_at=launch.at,
        claude_session_id=launch.claude_session_id,
        has_sidecar=True,
        awaits_prompt=launch.with_prompt,
        withholds_plans=launch.withholds_plans,
        has_channel=launch.has_channel,
        by_patterns=launch.by_patterns,
        awaits_history=launch.awaits_history,
    )
    if asleep:
        step.state = replace(
            step.state,
            waking_to=FinishedTurn(asleep.phase_at, asleep.message, asleep.ended_on_question),
            phase_at=asleep.phase_at,
            status_at=asleep.status_at,
            progress_at=launch.at,
            source=asleep.source,
            hook_at=asleep.hook_at,
            has_no_timers=True,
        )


def _woken(state: AgentState, turn: FinishedTurn) -> None:
    """An agent that is back at its prompt has finished the same turn as before, and no new one."""
    state.waking_to = None
    if state.phase == "ready":
        state.phase, state.phase_at = "finished", turn.at
        state.message, state.ended_on_question = turn.message, turn.ended_on_question


def _answered(step: Step, answered: seen.Answered) -> None:
    request = step.state.request(answered.request_id)
    if request and request.kind == "host" and not answered.withdrawn:
        step.state.decided_hosts = [*step.state.decided_hosts, request.digest][-_MAX_REMEMBERED:]
    outcome: Outcome = "gone" if answered.withdrawn else "answered"
    step.close(lambda other: other is request, outcome)
    step.close_side(lambda other: other is request, outcome)


def _reveal(step: Step, request: OpenRequest) -> None:
    if not request.withheld:
        return
    may_be_remembered = request.kind == "permission" and request.ruling is None
    if may_be_remembered and step.allow_if_remembered(request.likeness, request.hold):
        step.update(replace(request, hold=None))
        step.close(lambda other: other.id == request.id, "answered")
    else:
        step.update(revealed := replace(request, withheld=False))
        step.effects.append(RevealRequest(revealed))


def _hold_ended(step: Step, ended: seen.HoldEnded) -> None:
    step.state.allowed_holds = [hold for hold in step.state.allowed_holds if hold != ended.hold]
    request = next((r for r in step.state.requests if r.hold == ended.hold), None)
    if request is None:
        return
    step.update(replace(request, hold=None))
    if ended.how != "released":
        step.close(lambda r: r.id == request.id, "answered" if ended.how == "answered" else "gone")


def _host_refused(step: Step, refused: seen.HostRefused) -> None:
    """Ask once for each host, however often the agent tries it."""
    state, wanted = step.state, str(refused.endpoint)
    known = [*state.decided_hosts, *(request.digest for request in state.side_requests)]
    if wanted in known or len(state.side_requests) >= _MAX_HOST_REQUESTS:
        return
    summary = f"Reach {wanted}" + (f", the private address of {refused.via}" if refused.via else "")
    details = refused.endpoint._asdict() | ({"via": refused.via} if refused.via else {})
    step.open(_side_request(step, "host", wanted, summary), details)


def _steps_need_user(step: Step, asked: seen.StepsNeedUser) -> None:
    request = _side_request(step, "queue", asked.why, asked.summary)
    step.open(replace(request, withheld=asked.is_plan and step.state.withholds_plans), asked.input)


def _side_request(step: Step, kind: RequestKind, key: str, summary: str) -> OpenRequest:
    return OpenRequest(kind=kind, origin="side", created_at=step.at, summary=summary, digest=key)
