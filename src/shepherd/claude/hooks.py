"""Hook bodies, turned into observations and timeline events. An agent can forge any of it."""

import re
from operator import attrgetter
from typing import Any

import msgspec

from shepherd.claude import tool_calls
from shepherd.claude.hook_bodies import MAX_BODY_BYTES as MAX_BODY_BYTES
from shepherd.claude.hook_bodies import parse as parse
from shepherd.claude.trimming import LISTED_STRING_CHARS, LISTED_WHOLE_BYTES, for_listing
from shepherd.domain import observations as seen
from shepherd.domain.shapes import DialogKind, Event, Json
from shepherd.domain.text import one_line

_MAX_NAME_CHARS = 200
_TOOL_ENDINGS = {"PostToolUse": "ok", "PostToolUseFailure": "error"}
_DIALOG_NOTICES: dict[str, DialogKind] = {
    "permission_prompt": "permission",
    "elicitation_dialog": "dialog",
    "agent_needs_input": "dialog",
}
_RARER = {
    "notificationType": "notification_type",
    "message": "message",
    "source": "source",
    "reason": "reason",
    "agentId": "agent_id",
    "agentType": "agent_type",
}
_read_rarer = attrgetter(*_RARER.values())
_TASK_ID = re.compile(r"<task-id>([^<]{1,100})</task-id>")


class Hook(msgspec.Struct, gc=False):
    observation: seen.Hook
    event: Event  # As it is listed: a large payload is cut, and marked `truncated`.
    context_size: int | None  # How many tokens the main agent's context holds, if it says.


class _Fields(msgspec.Struct, gc=False):
    """The texts of a payload, checked in one go. One of another type counts as absent."""

    hook_event_name: str = ""
    session_id: str = ""
    agent_id: str = ""
    agent_type: str = ""
    tool_name: str = ""
    tool_use_id: str = ""
    prompt_id: str = ""
    notification_type: str = ""
    message: str = ""
    source: str = ""
    reason: str = ""
    cwd: str = ""
    prompt: str = ""
    last_assistant_message: str = ""


def read(payload: Json, *, seq: int, at: int, size_bytes: int, hold: int | None = None) -> Hook:
    try:
        fields = msgspec.convert(payload, _Fields)
    except msgspec.ValidationError:
        fields = msgspec.convert({k: v for k, v in payload.items() if type(v) is str}, _Fields)
    tool_input, name = _object(payload, "tool_input"), fields.tool_name[:_MAX_NAME_CHARS]
    if name:
        summary = tool_calls.summarise(name, tool_input, fields.cwd)
    else:
        summary = one_line(fields.prompt or fields.last_assistant_message)
    event = _event(fields, payload, summary, seq, at)
    if size_bytes > LISTED_WHOLE_BYTES and (cut := for_listing(payload)) != payload:
        event["payload"], event["truncated"] = cut, True
    size = _object(payload, "context_window").get("context_window_size")
    is_sized = type(size) is int and 0 < size < 10**9 and not fields.agent_id
    observation = _observe(fields, payload, tool_input, summary, at, hold)
    return Hook(observation, event, size if is_sized else None)


def _event(fields: _Fields, payload: Json, summary: str, seq: int, at: int) -> Event:
    event: Any = {
        "seq": seq,
        "event": fields.hook_event_name[:_MAX_NAME_CHARS] or "unknown",
        "sessionId": fields.session_id[:_MAX_NAME_CHARS],
        "receivedAt": at,
    }
    if fields.tool_name:
        event["toolName"] = fields.tool_name[:LISTED_STRING_CHARS]
    if fields.tool_use_id:
        event["toolUseId"] = fields.tool_use_id[:LISTED_STRING_CHARS]
    if any(rarer := _read_rarer(fields)):
        event |= {k: v[:LISTED_STRING_CHARS] for k, v in zip(_RARER, rarer, strict=True) if v}
    if fields.hook_event_name in _TOOL_ENDINGS:
        event["status"] = _TOOL_ENDINGS[fields.hook_event_name]
    if summary:
        event["summary"] = summary
    if type(duration_ms := payload.get("duration_ms")) is int:
        event["durationMs"] = duration_ms
    event["payload"] = payload
    listed: Event = event
    return listed


def _observe(
    fields: _Fields, payload: Json, tool_input: Json, summary: str, at: int, hold: int | None
) -> seen.Hook:
    common: dict[str, Any] = {
        "at": at,
        "claude_session_id": fields.session_id[:_MAX_NAME_CHARS],
        "agent_id": fields.agent_id[:_MAX_NAME_CHARS] or None,
        "agent_type": fields.agent_type[:_MAX_NAME_CHARS],
    }
    name, call_id = fields.tool_name[:_MAX_NAME_CHARS], fields.tool_use_id[:_MAX_NAME_CHARS]
    said = fields.last_assistant_message
    match fields.hook_event_name:
        case "PreToolUse":
            tool = tool_calls.tool_use(name, tool_input, summary)
            return seen.ToolStarted(**common, call_id=call_id, tool=tool)
        case "PostToolUse" | "PostToolUseFailure":
            response = _object(payload, "tool_response")
            task = _name(response, "agentId" if response.get("isAsync") else "backgroundTaskId")
            return seen.ToolEnded(
                **common,
                call_id=call_id,
                tool_name=name,
                started_task=task or None,
                task_description=task and _name(tool_input, "description"),
            )
        case "SessionStart" if fields.source != "compact":
            return seen.ConversationStarted(**common, cleared=fields.source == "clear")
        case "SessionEnd":
            follows = fields.reason in ("clear", "resume")
            return seen.ConversationEnded(**common, another_follows=follows)
        case "UserPromptSubmit":
            is_news = fields.prompt.startswith("<task-notification>")
            return seen.PromptSubmitted(
                **common,
                prompt=fields.prompt,
                prompt_id=fields.prompt_id[:_MAX_NAME_CHARS] or None,
                ended_tasks=tuple(_TASK_ID.findall(fields.prompt)) if is_news else (),
            )
        case "PermissionRequest":
            return seen.PermissionRequested(
                **common,
                kind=tool_calls.request_kind(name),
                tool=tool_calls.tool_use(name, tool_input, summary),
                input=tool_input,
                likeness=tool_calls.likeness(name, tool_input),
                needle=tool_calls.needle(name, tool_input),
                hold=hold,
            )
        case "Notification":
            notice = fields.notification_type
            if notice in _DIALOG_NOTICES or notice == "idle_prompt":
                kind, message = _DIALOG_NOTICES.get(notice), fields.message[:_MAX_NAME_CHARS]
                return seen.InputAwaited(**common, kind=kind, message=message)
        case "Stop":
            tasks = _running_tasks(payload)
            return seen.TurnEnded(**common, ending="finished", message=said, running_tasks=tasks)
        case "StopFailure":
            limited = payload.get("error") == "rate_limit"
            return seen.TurnEnded(**common, ending="limit" if limited else "error", message=said)
        case "Interrupt":
            return seen.TurnEnded(**common, ending="interrupted")
        case "SubagentStart":
            return seen.SubagentStarted(**common)
        case "SubagentStop":
            return seen.SubagentEnded(**common)
    return seen.Hook(**common)


def _running_tasks(payload: Json) -> tuple[str, ...]:
    tasks = payload.get("background_tasks")
    return tuple(
        _name(task, "id")
        for task in (tasks if isinstance(tasks, list) else [])
        if isinstance(task, dict) and task.get("status") not in ("completed", "failed", "killed")
    )


def _name(payload: Json, key: str) -> str:
    value = payload.get(key)
    return value[:_MAX_NAME_CHARS] if type(value) is str else ""


def _object(payload: Json, key: str) -> Json:
    value = payload.get(key)
    return value if type(value) is dict else {}
