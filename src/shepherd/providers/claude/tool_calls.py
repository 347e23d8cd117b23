"""The names of Claude Code's tools, and the parts of their input that Shepherd uses."""

import hashlib
from pathlib import PurePosixPath
from typing import Any

import msgspec

from shepherd.domain.observations import ToolUse
from shepherd.domain.questions import questions
from shepherd.domain.responses import DialogKind, Json
from shepherd.domain.text import one_line
from shepherd.providers.claude.screen import DASHES, dialog_content

_KINDS: dict[str, DialogKind] = {"AskUserQuestion": "question", "ExitPlanMode": "plan"}
_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "url", "query", "pattern", "description")
_FILE_TOOLS = ("Edit", "MultiEdit", "Write")
_MAX_NEEDLE_CHARS = 4_000
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def request_kind(tool_name: str) -> DialogKind:
    return _KINDS.get(tool_name, "permission")


def summarise(name: str, tool_input: Json, cwd: str = "") -> str:
    if "questions" in tool_input and (asked := questions(tool_input)):
        return one_line(asked[0]["question"])
    if "plan" in tool_input and isinstance(plan := tool_input["plan"], str):
        return one_line("Plan: " + plan.lstrip("# \n").removeprefix("Plan").lstrip(": "))
    subject = _subject(tool_input)
    if cwd and "command" not in tool_input:
        subject = subject.removeprefix(f"{cwd}/")
    return one_line(f"{name}: {subject}" if subject else name)


def tool_use(name: str, tool_input: Json, summary: str) -> ToolUse:
    return ToolUse(name, summary, _digest(name, tool_input))


def likeness(name: str, tool_input: Json) -> str:
    """Return a key that is equal for calls that run the same command or edit the same file."""
    if name in _FILE_TOOLS:
        return _digest("Edit", tool_input.get("file_path"))
    if name == "Bash":
        tool_input = {k: v for k, v in tool_input.items() if k not in ("description", "timeout")}
    return _digest(name, tool_input)


def needle(name: str, tool_input: Json) -> str:
    """Return the text that distinguishes this call's dialog from any other on the screen."""
    subject = _subject(tool_input)
    if name == "Bash":
        text = f"{DASHES}{subject}{DASHES}"
    elif name in _FILE_TOOLS:
        text = f"{PurePosixPath(subject).name}?"
    elif asked := questions(tool_input):
        text = asked[0]["question"]
    elif name == "ExitPlanMode":
        text = "Would you like to proceed?"
    else:
        text = subject or name.rpartition("__")[2]
    return dialog_content(text[:_MAX_NEEDLE_CHARS])


def _subject(tool_input: Json) -> str:
    for key in _SUBJECT_KEYS:
        if (value := tool_input.get(key)) and isinstance(value, str):
            return value
    return ""


def _digest(*parts: Any) -> str:
    return hashlib.blake2b(_encode_sorted(parts), digest_size=16).hexdigest()
