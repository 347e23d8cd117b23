"""The one function that decides an agent's status, open requests and sub-agents."""

from msgspec.structs import replace

from shepherd.domain import observations as seen
from shepherd.domain.hook_rules import apply_hook
from shepherd.domain.poll_rules import apply_poll
from shepherd.domain.state import AgentState, Effect, OpenRequest
from shepherd.domain.step import Step

_MAX_REMEMBERED = 500
_MAX_HOST_REQUESTS = 10


def advance(state: AgentState, observation: seen.Observation) -> tuple[AgentState, list[Effect]]:
    """Return the next state and what must be done about it. ``state`` is left as it was."""
    step = Step(state, observation.at)
    match observation:
        case seen.Hook():
            apply_hook(step, observation)
        case seen.Launched():
            _launched(step, observation)
        case seen.Archived():
            step.end_process("archived")
        case _ if state.ended:
            pass
        case seen.Polled():
            apply_poll(step, observation)
        case seen.ProcessEnded():
            step.end_process(observation.how, observation.message)
            step.state.exit_code = observation.exit_code
        case seen.HoldEnded():
            _hold_ended(step, observation)
        case seen.ConsentNeeded():
            step.open_dialog(observation.dialog, "consent")
        case seen.Answered(request_id=request_id):
            step.close(lambda request: request.id == request_id, "answered")
        case seen.Remembered(likeness=likeness):
            step.state.remembered = [*state.remembered, likeness][-_MAX_REMEMBERED:]
        case seen.HostRefused():
            _host_refused(step, observation)
        case seen.HostDecided() if request := state.request(observation.request_id):
            step.state.decided_hosts = [*state.decided_hosts, request.digest][-_MAX_REMEMBERED:]
            step.close_host_request(request, "answered")
        case seen.PhaseSeen(phase=phase):
            step.end_turn(phase)

    if step.state.status != state.status:
        step.state.status_at = observation.at
        if not isinstance(observation, seen.Hook | seen.HoldEnded):
            step.state.source = "poll"
    return step.state, step.effects


def _launched(step: Step, launch: seen.Launched) -> None:
    step.end_process("starting")
    old = step.state
    step.state = AgentState(
        request_prefix=old.request_prefix,
        request_count=old.request_count,
        remembered=old.remembered,
        decided_hosts=old.decided_hosts,
        subagents=old.subagents,
        prompted=old.prompted,
        phase="starting",
        phase_at=launch.at,
        status_at=launch.at,
        claude_session_id=launch.claude_session_id,
        has_sidecar=True,
        awaits_prompt=launch.with_prompt,
    )


def _hold_ended(step: Step, ended: seen.HoldEnded) -> None:
    request = next((r for r in step.state.requests if r.hold == ended.hold), None)
    if request is None:
        return
    step.update(replace(request, hold=None))
    if ended.how != "released":
        step.close(lambda r: r.id == request.id, "answered" if ended.how == "answered" else "gone")


def _host_refused(step: Step, refused: seen.HostRefused) -> None:
    """Ask once for each host, however often the agent tries it."""
    state, wanted = step.state, str(refused.endpoint)
    known = [*state.decided_hosts, *(request.digest for request in state.host_requests)]
    if wanted in known or len(state.host_requests) >= _MAX_HOST_REQUESTS:
        return
    summary = f"Reach {wanted}" + (f", the private address of {refused.via}" if refused.via else "")
    request = OpenRequest(
        kind="host", origin="proxy", created_at=refused.at, summary=summary, digest=wanted
    )
    step.open(request, refused.endpoint._asdict() | ({"via": refused.via} if refused.via else {}))
