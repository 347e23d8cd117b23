"""Turns hook bodies into observations for the status reducer and events for the timeline."""

import re

import msgspec

from shepherd.domain import observations as seen
from shepherd.domain.responses import DialogKind, Json
from shepherd.domain.text import one_line
from shepherd.providers import trimming
from shepherd.providers.claude import hook_fields, shell_commands, tool_calls
from shepherd.providers.claude.descriptions import describe_event
from shepherd.providers.claude.hook_bodies import parse
from shepherd.providers.claude.hook_fields import MAX_NAME_CHARS, Fields, ToolResponse
from shepherd.providers.claude.read_only import is_harmless
from shepherd.providers.protocol import AgentEvent

_TOOL_STATUSES = {"PostToolUse": "ok", "PostToolUseFailure": "error"}
_DIALOG_NOTICES: dict[str, DialogKind] = {
    "permission_prompt": "permission",
    "elicitation_dialog": "dialog",
    "agent_needs_input": "dialog",
}
_TASK_ID = re.compile(r"<task-id>([^<]{1,100})</task-id>")
_TASK_STATUS = re.compile(r"<status>(\w{1,20})</status>")
_TASK_OUTCOMES: dict[str, seen.TaskOutcome] = {
    "completed": "done",
    "failed": "failed",
    "killed": "stopped",
    "stopped": "stopped",
}
_NOTIFICATION = "<task-notification>"
_MAX_NOTIFICATIONS = 200
_MAX_PATH_CHARS = 4_096


def read(body: bytes, at: int, hold: int | None = None) -> AgentEvent:
    """Raise BadInput or TooLarge as `hook_bodies.parse` does."""
    payload, text = parse(body)
    fields = hook_fields.read(payload)
    if fields.tool_name:
        summary = tool_calls.summarise(fields.tool_name, fields.tool_input, fields.cwd)
    else:
        summary = one_line(fields.prompt or fields.last_assistant_message)
    event, whole = _timeline_event(fields, summary, at), None
    if len(text) <= trimming.LISTED_WHOLE_BYTES:
        event.update(describe_event(event, payload), payload=msgspec.Raw(text))
    else:
        listed = trimming.for_listing(payload)
        event.update(describe_event(event, listed), payload=listed)
        if event["payload"] != payload:
            event["truncated"], whole = True, msgspec.json.encode(trimming.for_keeping(payload))
    name, window = fields.hook_event_name, None if fields.agent_id else fields.context_window
    is_call = name == "PreToolUse" or name in _TOOL_STATUSES
    return AgentEvent(
        _observe(fields, summary, at, hold),
        event,
        whole,
        prompt=fields.prompt if name == "UserPromptSubmit" else None,
        may_change_files=not is_harmless(fields.tool_name, fields.tool_input) if is_call else None,
        context_size=window.context_window_size if window else None,
        mode="" if fields.agent_id else fields.permission_mode,
    )


def _timeline_event(fields: Fields, summary: str, at: int) -> Json:
    event = {
        "event": fields.hook_event_name or "unknown",
        "sessionId": fields.session_id,
        "receivedAt": at,
        "toolName": fields.tool_name,
        "toolUseId": fields.tool_use_id,
        "notificationType": fields.notification_type,
        "message": fields.message[: trimming.LISTED_STRING_CHARS],
        "source": fields.source,
        "reason": fields.reason,
        "agentId": fields.agent_id,
        "agentType": fields.agent_type,
        "status": _TOOL_STATUSES.get(fields.hook_event_name),
        "summary": summary,
        "durationMs": fields.duration_ms,
    }
    return {key: value for key, value in event.items() if value not in ("", None)}


def _observe(fields: Fields, summary: str, at: int, hold: int | None) -> seen.Hook:
    who = at, fields.session_id, fields.agent_id or None, fields.agent_type
    name, tool_input, said = fields.tool_name, fields.tool_input, fields.last_assistant_message
    match fields.hook_event_name:
        case "PreToolUse":
            tool = tool_calls.tool_use(name, tool_input, summary)
            return seen.ToolStarted(*who, fields.tool_use_id, tool)
        case "PostToolUse" | "PostToolUseFailure":
            task = _started_task(name, fields.tool_response)
            description = task and _name(tool_input.get("description"))
            command = _command(task, tool_input) if task else None
            return seen.ToolEnded(
                *who,
                call_id=fields.tool_use_id,
                tool_name=name,
                started_task=task or None,
                task_description=description,
                started_command=command,
                stopped_task=_stopped_task(fields) or None,
                started_teammate=_started_teammate(fields.tool_response) or None,
            )
        case "SessionStart" if fields.source != "compact":
            cleared, forked = fields.source == "clear", fields.source == "fork"
            return seen.ConversationStarted(*who, cleared=cleared, forked=forked)
        case "SessionEnd":
            follows = fields.reason in ("clear", "resume")
            return seen.ConversationEnded(*who, another_follows=follows)
        case "UserPromptSubmit":
            is_notification = fields.prompt.startswith(_NOTIFICATION)
            return seen.PromptSubmitted(
                *who,
                prompt_id=fields.prompt_id or None,
                ended_tasks=tuple(_TASK_ID.findall(fields.prompt)) if is_notification else (),
                outcomes=_task_outcomes(fields.prompt) if is_notification else {},
            )
        case "PermissionRequest":
            return seen.PermissionRequested(
                *who,
                kind=tool_calls.request_kind(name),
                tool=tool_calls.tool_use(name, tool_input, summary),
                input=tool_input,
                likeness=tool_calls.likeness(name, tool_input),
                needle=tool_calls.needle(name, tool_input),
                hold=hold,
                folder=fields.cwd[:_MAX_PATH_CHARS],
                in_plan_mode=fields.permission_mode == "plan",
            )
        case "Notification":
            notice = fields.notification_type
            if notice in _DIALOG_NOTICES or notice == "idle_prompt":
                kind, message = _DIALOG_NOTICES.get(notice), fields.message[:MAX_NAME_CHARS]
                return seen.InputAwaited(*who, kind=kind, message=message)
        case "Stop":
            tasks = _running_tasks(fields.background_tasks)
            commands = (_command(task_id, task) for task_id, task in tasks.items())
            return seen.TurnEnded(
                *who,
                ending="finished",
                message=said,
                running_tasks=tuple(tasks),
                running_commands=tuple(filter(None, commands)),
                may_be_sent_back=True,
                was_sent_back=fields.stop_hook_active,
                has_timers=fields.session_crons != [],  # Old versions do not say.
            )
        case "StopFailure":
            limited = fields.error == "rate_limit"
            return seen.TurnEnded(*who, ending="limit" if limited else "error", message=said)
        case "Interrupt":
            return seen.TurnEnded(*who, ending="interrupted")
        case "SubagentStart":
            return seen.SubagentStarted(*who)
        case "SubagentStop":
            return seen.SubagentEnded(*who)
    return seen.Hook(*who)


def _started_task(tool_name: str, response: object) -> str:
    if type(response) is not ToolResponse:
        return ""
    if tool_name == "Monitor":
        return _name(response.task_id)
    task = response.agent_id if response.is_async else response.background_task_id
    return _name(task) if task else ""


def _started_teammate(response: object) -> str:
    if type(response) is ToolResponse and response.status == "teammate_spawned":
        return _name(response.agent_id)
    return ""


def _stopped_task(fields: Fields) -> str:
    stops = fields.tool_name == "TaskStop" and fields.hook_event_name == "PostToolUse"
    return _name(fields.tool_input.get("task_id")) if stops else ""


def _running_tasks(tasks: object) -> dict[str, Json]:
    return {
        _name(task.get("id")): task
        for task in (tasks if isinstance(tasks, list) else [])
        if isinstance(task, dict) and _name(task.get("status")) not in _TASK_OUTCOMES
    }


def _command(task_id: str, task: Json) -> seen.Command | None:
    text = task.get("command")
    return seen.Command(task_id, shell_commands.shorten(text)) if type(text) is str else None


def _task_outcomes(prompt: str) -> dict[str, seen.TaskOutcome]:
    """Read how tasks ended. Text from `<summary>` on is ignored, because the task wrote it."""
    outcomes: dict[str, seen.TaskOutcome] = {}
    for notification in prompt.split(_NOTIFICATION, _MAX_NOTIFICATIONS):
        head = notification.partition("<summary>")[0]
        if (status := _TASK_STATUS.search(head)) and status[1] in _TASK_OUTCOMES:
            outcomes |= dict.fromkeys(_TASK_ID.findall(head), _TASK_OUTCOMES[status[1]])
    return outcomes


def _name(value: object) -> str:
    return value[:MAX_NAME_CHARS] if type(value) is str else ""
