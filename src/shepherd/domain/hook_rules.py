"""What each hook event means. Events may repeat, arrive late or come from a nested run."""

from collections.abc import Sequence

from msgspec.structs import replace

from shepherd.domain import observations as seen
from shepherd.domain.rate_limiter import MAX_SUBAGENTS
from shepherd.domain.state import AgentState, Call, OpenRequest, SubagentRecord
from shepherd.domain.step import MAX_CALLS, MAX_TASKS, Step
from shepherd.domain.text import one_line

_OUTCOME_OF_ENDING: dict[seen.Ending, seen.TaskOutcome] = {
    "finished": "done",
    "interrupted": "stopped",
    "limit": "failed",
    "error": "failed",
}


def apply_hook(step: Step, hook: seen.Hook) -> None:
    state = step.state
    if not _is_ours(state, hook):
        if _may_have_moved(state, hook):
            state.other_conversation = hook.claude_session_id
        if isinstance(hook, seen.PermissionRequested):
            step.release(hook.hold)
        return
    if state.ended:  # The user has run `claude` again with an external session's overlay.
        step.enter("ready")
    if hook.claude_session_id != state.claude_session_id:
        is_other = hook.claude_session_id == state.other_conversation
        state.other_conversation = state.claude_session_id if is_other else None
    state.claude_session_id, state.switching = hook.claude_session_id, False
    is_start = isinstance(hook, seen.ConversationStarted)
    state.only_start_hook = is_start and (state.only_start_hook or not state.hook_at)
    state.hook_at = state.progress_at = hook.at
    state.retrying = state.stalled = False
    if hook.agent_id:
        _note_subagent(step, hook, hook.agent_id)

    match hook:
        case seen.ToolStarted():
            _tool_started(step, hook)
        case seen.ToolEnded():
            _tool_ended(step, hook)
        case seen.ConversationStarted():
            step.close(lambda request: request.origin == "screen")
            is_starting = state.phase == "starting"
            if not state.awaits_prompt if is_starting else hook.cleared:
                step.end_turn("ready")
        case seen.ConversationEnded(another_follows=True):
            state.switching = True
        case seen.ConversationEnded() if not state.has_sidecar:
            step.end_process("exited")
        case seen.PromptSubmitted():
            _prompt_submitted(step, hook)
        case seen.TurnStarted():
            step.close(lambda request: request.kind == "plan" and request.hold is None)
            _mark_working(step, hook)
        case seen.Retrying(agent_id=None):
            step.enter("working")
            state.retrying = True
        case seen.CommandEnded():
            _task_ended(step, hook.command_id, "done")
        case seen.PermissionRequested():
            _permission_requested(step, hook)
        case seen.InputAwaited(kind=None) if state.stopping:
            step.confirm_stop()
        case seen.InputAwaited() if state.view is None and not state.requests:
            _input_awaited(step, hook)  # If polling works, it has already detected this.
        case seen.TurnEnded(agent_id=None):
            _turn_ended(step, hook)
        case seen.TurnEnded(agent_id=str(agent_id)) if agent_id in state.subagents:
            step.end_subagent(agent_id, _OUTCOME_OF_ENDING[hook.ending])
        case seen.SubagentEnded(agent_id=str(agent_id)) if agent_id in state.subagents:
            step.end_subagent(agent_id, state.subagents[agent_id].outcome or "done")
        case seen.SubagentStarted(outlasts_turn=True, agent_id=str(agent_id)):
            state.subagents[agent_id] = SubagentRecord(
                type=hook.agent_type, started_at=hook.at, description=hook.description
            )
            state.teammates = [*state.teammates, agent_id][-MAX_TASKS:]
        case seen.SubagentStarted() if state.phase in ("starting", "ready"):
            step.enter("working")

    if not any(request.origin == "screen" for request in state.requests):
        state.source = "hook"


def _is_ours(state: AgentState, hook: seen.Hook) -> bool:
    """Say whether an event is this agent's, and not a late one or from a nested `claude -p`."""
    same = hook.claude_session_id == state.claude_session_id
    if state.ended:
        begins = isinstance(hook, seen.ConversationStarted | seen.PromptSubmitted)
        return state.phase == "exited" and not state.has_sidecar and (begins or not same)
    if same or state.switching or state.claude_session_id is None:
        return True
    if hook.claude_session_id == state.other_conversation:
        # Until a fork does some work, its transcript is empty and could not be resumed.
        return isinstance(hook, seen.PromptSubmitted | seen.ToolStarted | seen.TurnEnded)
    return isinstance(hook, seen.ConversationStarted) and hook.cleared


def _may_have_moved(state: AgentState, hook: seen.Hook) -> bool:
    """Say whether the agent seems to have moved to a new process, as it does on the Left key.

    It moves only between tool calls. A fork that starts during a call is a nested run.
    """
    forks = isinstance(hook, seen.ConversationStarted) and hook.forked
    return forks and not state.ended and state.current_tool(None) is None


def _note_subagent(step: Step, hook: seen.Hook, agent_id: str) -> None:
    roster = step.state.subagents
    if record := roster.get(agent_id):
        # A finished sub-agent can be given more work under its old id.
        works = isinstance(hook, seen.ToolStarted) and hook.call_id not in step.state.ended_calls
        ends = isinstance(hook, seen.SubagentEnded | seen.TurnEnded | seen.ToolEnded)
        if works or (record.presumed_ended and not ends):
            roster[agent_id] = replace(record, ended_at=None, presumed_ended=False, outcome=None)
    elif hook.agent_type or isinstance(hook, seen.SubagentStarted):  # Compaction has no type.
        if len(roster) >= MAX_SUBAGENTS:
            del roster[min(roster, key=lambda key: roster[key].ended_at is None)]
        roster[agent_id] = SubagentRecord(type=hook.agent_type, started_at=hook.at)


def _mark_working(step: Step, hook: seen.Hook) -> None:
    if hook.agent_id is None:
        step.enter("working")
    step.close(lambda request: request.origin == "notice")


def _prompt_submitted(step: Step, hook: seen.PromptSubmitted) -> None:
    state = step.state
    state.tasks = [task for task in state.tasks if task not in hook.ended_tasks]
    step.presume_ended(key for key in state.live_subagents if key in hook.ended_tasks)
    for task, outcome in hook.outcomes.items():
        _task_ended(step, task, outcome)
    if hook.agent_id is None:
        same_turn = hook.prompt_id is not None and hook.prompt_id == state.prompt_id
        mid_turn = state.phase == "working" and same_turn
        if mid_turn and state.stopping:
            state.prompt_follows = True
            return
        if not hook.ended_tasks:
            state.prompt_queued = mid_turn
        state.prompt_id = hook.prompt_id
    _mark_working(step, hook)


def _task_ended(step: Step, task: str, outcome: seen.TaskOutcome) -> None:
    state = step.state
    state.tasks = [other for other in state.tasks if other != task]
    state.commands = [command for command in state.commands if command.id != task]
    if task in state.subagents:
        step.end_subagent(task, outcome)


def _tool_started(step: Step, hook: seen.ToolStarted) -> None:
    calls = step.state.calls
    if hook.call_id in step.state.ended_calls:
        return
    if len(calls) >= MAX_CALLS:
        del calls[next(iter(calls))]
    calls[hook.call_id] = Call(hook.tool, hook.agent_id)
    _mark_working(step, hook)


def _tool_ended(step: Step, hook: seen.ToolEnded) -> None:
    state = step.state
    if hook.call_id in state.ended_calls:
        return
    if hook.call_id:
        step.end_call(hook.call_id)

    def was_for_this_call(request: OpenRequest) -> bool:
        if request.call_id:
            return request.call_id == hook.call_id
        return (request.agent_id, request.tool_name) == (hook.agent_id, hook.tool_name)

    step.close(was_for_this_call)
    if hook.started_task in state.subagents:
        record = state.subagents[hook.started_task]
        state.subagents[hook.started_task] = replace(record, description=hook.task_description)
    if hook.started_teammate:
        state.teammates = [*state.teammates, hook.started_teammate][-MAX_TASKS:]
    if hook.stopped_task:
        _task_ended(step, hook.stopped_task, "stopped")
    if hook.agent_id is None:
        if hook.started_command:
            step.set_commands([*state.commands, hook.started_command])
        state.prompt_queued = False  # A queued prompt joins the turn with this result.
        if hook.started_task:
            state.tasks = [*state.tasks, hook.started_task][-MAX_TASKS:]
    _mark_working(step, hook)


def _permission_requested(step: Step, hook: seen.PermissionRequested) -> None:
    state, tool = step.state, hook.tool
    _mark_working(step, hook)
    step.close(lambda r: (r.origin, r.agent_id, r.digest) == ("hook", hook.agent_id, tool.digest))
    # Polling may have seen the dialog first, if this event was held up.
    step.close(lambda request: (request.origin, request.kind) == ("screen", hook.kind))
    is_held = hook.hold is not None and hook.kind == "permission"
    withheld = is_held and hook.has_rules  # A rule that denies outranks a remembered yes.
    if is_held and not withheld and step.allow_if_remembered(hook.likeness, hook.hold):
        return
    # The event has no call id, so use the running call that matches best, preferring the latest.
    fitting = [
        (call.tool.digest == tool.digest, position, call_id)
        for position, (call_id, call) in enumerate(state.calls.items())
        if (call.agent_id, call.tool.name) == (hook.agent_id, tool.name)
    ]
    request = OpenRequest(
        kind=hook.kind,
        origin="hook",
        created_at=hook.at,
        summary=tool.summary,
        tool_name=tool.name,
        agent_id=hook.agent_id,
        call_id=hook.call_id or (max(fitting)[2] if fitting else None),
        digest=tool.digest,
        likeness=hook.likeness,
        needle=hook.needle,
        hold=hook.hold,
        folder=hook.folder,
        in_plan_mode=hook.in_plan_mode,
        withheld=withheld,
    )
    step.open(request, hook.input)


def _input_awaited(step: Step, hook: seen.InputAwaited) -> None:
    if hook.kind:
        step.open_dialog(seen.Dialog(kind=hook.kind, title=hook.message), "notice")
    elif step.state.phase == "working":
        step.end_turn("finished")


def _turn_ended(step: Step, hook: seen.TurnEnded) -> None:
    state = step.state
    if hook.ending == "finished":
        _stop_requested(step, hook)
    else:  # Sub-agents in the foreground end with the turn.
        step.presume_ended(_subagents_other_than(state, state.tasks), "stopped")
        step.set_commands([*state.commands, *hook.running_commands])
        step.end_turn(hook.ending, hook.message)
    state.prompt_queued, state.limit_resets_at = False, hook.resets_at
    state.outwaits_limit = hook.goes_on
    state.has_no_timers = hook.ending == "finished" and not hook.has_timers
    if hook.plan:
        summary = one_line(f"Plan: {hook.plan.lstrip('# ')}")
        request = OpenRequest(kind="plan", origin="hook", created_at=hook.at, summary=summary)
        step.open(request, {"plan": hook.plan})


def _subagents_other_than(state: AgentState, tasks: Sequence[str]) -> list[str]:
    return [key for key in state.live_subagents if key not in tasks and key not in state.teammates]


def _stop_requested(step: Step, hook: seen.TurnEnded) -> None:
    """Handle a Stop event, which reaches us while the user's own Stop hooks are still running.

    No later hook says that they have all passed, so polling confirms the end of the turn.
    """
    state = step.state
    # A queued prompt, or a task that ended mid-turn, starts another turn at once. Predict that only
    # if polling works and can correct a wrong guess.
    can_guess = state.view is not None
    queued = state.prompt_queued or (hook.was_sent_back and state.prompt_follows)
    prompt_follows = can_guess and queued
    step.set_commands(hook.running_commands)
    quiet = {command.id for command in state.commands if command.quiet}
    awaited = dict.fromkeys([*(state.tasks if can_guess else []), *hook.running_tasks])
    state.tasks = [task for task in awaited if task not in quiet][-MAX_TASKS:]
    step.presume_ended(_subagents_other_than(state, hook.running_tasks))
    # The status file stays busy while sub-agents work, so it could confirm nothing. That is safe:
    # the session is `running/background` until a later turn ends, or until the agent is idle.
    only_commands = set(state.tasks) <= {command.id for command in state.commands}
    can_confirm = only_commands and (state.has_sidecar or can_guess)
    if prompt_follows or (hook.may_be_sent_back and can_confirm):
        step.end_turn("working", hook.message)
        state.stopping, state.prompt_follows = True, prompt_follows
    else:
        step.end_turn("finished", hook.message)
