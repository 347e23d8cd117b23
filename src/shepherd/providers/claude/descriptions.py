"""Describes Claude Code's hooks and tool calls in the terms that all providers share."""

import json
import re

from shepherd.domain import displays
from shepherd.domain.display_responses import Display, EventDisplay, FileChange, Replacement
from shepherd.domain.displays import text_of, without
from shepherd.domain.responses import EventKind, Json
from shepherd.providers.claude.conversation import PASTE_TAG
from shepherd.providers.claude.own_prompts import is_own_prompt
from shepherd.providers.protocol import Description

_KINDS: dict[str, EventKind] = {
    "SessionStart": "conversation-started",
    "SessionEnd": "conversation-ended",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "tool-started",
    "PostToolUse": "tool-ended",
    "PostToolUseFailure": "tool-ended",
    "ToolResult": "tool-ended",
    "PermissionRequest": "request",
    "Notification": "notice",
    "Stop": "turn-ended",
    "StopFailure": "turn-ended",
    "Interrupt": "turn-ended",
    "SubagentStart": "subagent-started",
    "SubagentStop": "subagent-ended",
}
_TASK_SUMMARY = re.compile(r"<summary>([^<]*)")
_REPLACEMENT_KEYS = ("old_string", "new_string", "replace_all")
_MAX_MODE_CHARS = 40


def describe_call(tool: str | None, given: Json) -> Display:
    match tool:
        case "Bash" if command := displays.command(given):
            return command
        case "AskUserQuestion":
            return displays.question(given)
        case "ExitPlanMode":
            return displays.plan(without(given, "planFilePath"))
        case "Write" | "Edit" | "MultiEdit" if found := _change(tool, given):
            fields = without(given, "file_path", *found[1])
            return {"type": "edit", "changes": [found[0]], "reason": None, "fields": fields}
    return displays.other(tool, given)


def describe_event(event: Json, payload: Json, *, with_call: bool = False) -> Description:
    name, display = event["event"], EventDisplay()
    kind = _KINDS.get(name, "other")
    if mode := text_of(payload.get("permission_mode")):
        display["mode"] = "manual" if mode == "default" else mode[:_MAX_MODE_CHARS]
    match kind:
        case "conversation-started" if event.get("source") == "compact":
            kind, display["text"] = "notice", "The conversation was compacted."
        case "conversation-started" if event.get("source") in ("startup", "resume"):
            display.setdefault("mode", "")
        case "prompt":
            display["text"] = prompt = PASTE_TAG.sub("", text_of(payload.get("prompt")))
            if is_own_prompt(prompt):
                summary = _TASK_SUMMARY.search(prompt)
                display["automatic"], display["text"] = True, summary[1] if summary else prompt
        case "notice":
            display["text"] = text_of(payload.get("message"))
        case "tool-ended" if error := text_of(payload.get("error")):
            display["error"] = error
        case "turn-ended" if name == "StopFailure":
            display["ending"] = "limit" if payload.get("error") == "rate_limit" else "error"
            display["error"] = _failure(payload)
        case "turn-ended" | "subagent-ended":
            display["text"] = text_of(payload.get("last_assistant_message"))
            if kind == "turn-ended":
                display["ending"] = "finished" if name == "Stop" else "interrupted"
    if with_call and isinstance(given := payload.get("tool_input"), dict):
        display["call"] = describe_call(event.get("toolName"), given)
    if with_call and (output := _output(payload.get("tool_response"))):
        display["output"] = output
    return {"kind": kind, "display": display}


def _change(tool: str, given: Json) -> tuple[FileChange, tuple[str, ...]] | None:
    """Return the change, and the keys of the input that it stands for."""
    if not isinstance(path := given.get("file_path"), str):
        return None
    if tool == "Write":
        if not isinstance(content := given.get("content"), str):
            return None
        return {"path": path, "action": "write", "content": content}, ("content",)
    edits, keys = given.get("edits"), ("edits",)
    if tool == "Edit":
        edits = [{key: given[key] for key in _REPLACEMENT_KEYS if key in given}]
    if not (isinstance(edits, list) and all(map(_is_replacement, edits))):
        return None
    replacements: list[Replacement] = [
        {"old": e["old_string"], "new": e["new_string"], "everywhere": bool(e.get("replace_all"))}
        for e in edits
    ]
    change: FileChange = {"path": path, "action": "edit", "replacements": replacements}
    return change, _REPLACEMENT_KEYS if tool == "Edit" else keys


def _is_replacement(edit: object) -> bool:
    return (
        isinstance(edit, dict)
        and not without(edit, *_REPLACEMENT_KEYS)
        and all(isinstance(edit.get(key), str) for key in ("old_string", "new_string"))
    )


def _failure(payload: Json) -> str:
    said = text_of(payload.get("last_assistant_message")).strip()
    details = text_of(payload.get("error_details"))
    texts = (said or text_of(payload.get("error")), "" if details in said else details)
    return "\n".join(filter(None, texts))


def _output(response: object) -> str:
    if response is None or isinstance(response, str):
        return text_of(response)
    if isinstance(response, dict) and "stdout" in response:
        return "\n".join(filter(None, (text_of(response.get(k)) for k in ("stdout", "stderr"))))
    return json.dumps(response, indent=2, ensure_ascii=False)
