"""Hook bodies, turned into observations and timeline events. An agent can forge any of it."""

import re
from typing import Any, cast

from shepherd.claude import tool_calls
from shepherd.claude.hook_bodies import MAX_BODY_BYTES as MAX_BODY_BYTES
from shepherd.claude.hook_bodies import parse as parse
from shepherd.claude.trimming import LISTED_STRING_CHARS, LISTED_WHOLE_BYTES, for_listing
from shepherd.domain import observations as seen
from shepherd.domain.shapes import DialogKind, Event, Json
from shepherd.domain.text import one_line

_MAX_FIELD_CHARS = 200

_EVENT_FIELDS = {
    "toolName": "tool_name",
    "toolUseId": "tool_use_id",
    "notificationType": "notification_type",
    "message": "message",
    "source": "source",
    "reason": "reason",
    "agentId": "agent_id",
    "agentType": "agent_type",
}
_DIALOG_NOTICES: dict[str, DialogKind] = {
    "permission_prompt": "permission",
    "elicitation_dialog": "dialog",
    "agent_needs_input": "dialog",
}
_TASK_ID = re.compile(r"<task-id>([^<]{1,100})</task-id>")


def observe(payload: Json, at: int, hold: int | None = None) -> seen.Hook:
    common: dict[str, Any] = {
        "at": at,
        "claude_session_id": _field(payload, "session_id"),
        "agent_id": _field(payload, "agent_id") or None,
        "agent_type": _field(payload, "agent_type"),
    }
    name, tool_input = _field(payload, "tool_name"), _object(payload, "tool_input")
    call_id, cwd = _field(payload, "tool_use_id"), _text(payload, "cwd")
    said = _text(payload, "last_assistant_message")
    match payload.get("hook_event_name"):
        case "SessionStart" if payload.get("source") != "compact":
            return seen.ConversationStarted(**common, cleared=payload.get("source") == "clear")
        case "SessionEnd":
            follows = payload.get("reason") in ("clear", "resume")
            return seen.ConversationEnded(**common, another_follows=follows)
        case "UserPromptSubmit":
            prompt = _text(payload, "prompt")
            is_news = prompt.startswith("<task-notification>")
            return seen.PromptSubmitted(
                **common,
                prompt=prompt,
                prompt_id=_field(payload, "prompt_id") or None,
                ended_tasks=tuple(_TASK_ID.findall(prompt)) if is_news else (),
            )
        case "PreToolUse":
            tool = tool_calls.tool_use(name, tool_input, cwd)
            return seen.ToolStarted(**common, call_id=call_id, tool=tool)
        case "PostToolUse" | "PostToolUseFailure":
            response = _object(payload, "tool_response")
            task_key = "agentId" if response.get("isAsync") else "backgroundTaskId"
            return seen.ToolEnded(
                **common,
                call_id=call_id,
                tool_name=name,
                started_task=_field(response, task_key) or None,
                task_description=_field(tool_input, "description"),
            )
        case "PermissionRequest":
            return seen.PermissionRequested(
                **common,
                kind=tool_calls.request_kind(name),
                tool=tool_calls.tool_use(name, tool_input, cwd),
                input=tool_input,
                likeness=tool_calls.likeness(name, tool_input),
                needle=tool_calls.needle(name, tool_input),
                hold=hold,
            )
        case "Notification":
            notice = _field(payload, "notification_type")
            if notice in _DIALOG_NOTICES or notice == "idle_prompt":
                kind, message = _DIALOG_NOTICES.get(notice), _field(payload, "message")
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


def context_size(payload: Json) -> int | None:
    """Return how many tokens the main agent's context holds, if the event says."""
    size = _object(payload, "context_window").get("context_window_size")
    return size if type(size) is int and 0 < size < 10**9 and not payload.get("agent_id") else None


def timeline_event(payload: Json, *, seq: int, at: int, size_bytes: int) -> Event:
    """Return the event as it is listed. A large payload is cut, and marked ``truncated``."""
    name = _field(payload, "hook_event_name") or "unknown"
    event: Json = {
        "seq": seq,
        "event": name,
        "sessionId": _field(payload, "session_id"),
        "receivedAt": at,
    }
    for key, source in _EVENT_FIELDS.items():
        if value := _text(payload, source):
            event[key] = value[:LISTED_STRING_CHARS]
    if name in ("PostToolUse", "PostToolUseFailure"):
        event["status"] = "ok" if name == "PostToolUse" else "error"
    if type(duration_ms := payload.get("duration_ms")) is int:
        event["durationMs"] = duration_ms
    if "toolName" in event:
        tool_input, cwd = _object(payload, "tool_input"), _text(payload, "cwd")
        event["summary"] = tool_calls.summarise(event["toolName"], tool_input, cwd)
    elif words := _text(payload, "prompt") or _text(payload, "last_assistant_message"):
        event["summary"] = one_line(words)
    event["payload"] = payload
    if size_bytes > LISTED_WHOLE_BYTES:
        event["payload"] = for_listing(payload)
        if event["payload"] != payload:
            event["truncated"] = True
    return cast(Event, event)


def _running_tasks(payload: Json) -> tuple[str, ...]:
    tasks = payload.get("background_tasks")
    return tuple(
        _field(task, "id")
        for task in (tasks if isinstance(tasks, list) else [])
        if isinstance(task, dict) and task.get("status") not in ("completed", "failed", "killed")
    )


def _text(payload: Json, key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def _field(payload: Json, key: str) -> str:
    return _text(payload, key)[:_MAX_FIELD_CHARS]


def _object(payload: Json, key: str) -> Json:
    value = payload.get(key)
    return value if isinstance(value, dict) else {}
