"""Describes the items of a Codex turn that are tool calls."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path

from shepherd.domain.responses import CallStatus, Json
from shepherd.providers.adapters.reports import Report

_READ_ONLY = ("webSearch", "imageView", "sleep", "collabAgentToolCall")
TOOL_TYPES = ("commandExecution", "fileChange", "mcpToolCall", "dynamicToolCall", *_READ_ONLY)
_STATUSES: dict[str, CallStatus] = {"failed": "error", "declined": "denied"}
# The model can name any program as its shell, and the user must then see that program.
_SYSTEM_SHELL = re.compile(r"(/usr|/usr/local|/opt/homebrew)?/bin/(ba|z|da)?sh")


def started(item: Json, cwd: Path) -> Report:
    kind = item["type"]
    match kind:
        case "commandExecution":
            tool, given = "shell", command_input(item, cwd)
        case "fileChange":
            tool, given = "apply_patch", {"changes": [_change(c, cwd) for c in item["changes"]]}
        case "mcpToolCall" | "dynamicToolCall":
            arguments = item.get("arguments")
            tool = ".".join(filter(None, (item.get("server"), item["tool"])))
            given = arguments if isinstance(arguments, dict) else {"arguments": arguments}
        case _:
            tool = item.get("tool") or kind
            given = {key: item[key] for key in ("query", "path", "prompt") if item.get(key)}
    read_only = kind in _READ_ONLY
    return Report("tool-started", call_id=item["id"], tool=tool, input=given, read_only=read_only)


def ended(item: Json, cwd: Path) -> Report:
    report = started(item, cwd)
    report.kind, report.duration_ms = "tool-ended", item.get("durationMs")
    report.status = _STATUSES.get(item.get("status", ""), "ok")
    result = item.get("error") or item.get("result")
    report.output = item.get("aggregatedOutput") or (json.dumps(result) if result else "")
    if item.get("exitCode"):
        report.output = f"Exit code {item['exitCode']}\n{report.output}"
    return report


def command_input(item: Json, cwd: Path) -> Json:
    command = item.get("command") or ""
    with suppress(ValueError):
        shell, flag, script = shlex.split(command)
        if _SYSTEM_SHELL.fullmatch(shell) and flag in ("-c", "-lc"):
            command = script
    is_elsewhere = item.get("cwd") not in (None, str(cwd))
    return {"command": command} | ({"cwd": item["cwd"]} if is_elsewhere else {})


def _change(change: Json, cwd: Path) -> Json:
    """Codex gives the content of a file that it adds or deletes, and a diff only for the others."""
    kind, diff = change["kind"]["type"], change["diff"]
    if sign := {"add": "+", "delete": "-"}.get(kind):
        diff = "".join(sign + line for line in diff.splitlines(keepends=True))
    action = {"add": "create", "delete": "delete"}.get(kind, "edit")
    described = {"path": change["path"].removeprefix(f"{cwd}/"), "action": action}
    if moved := change["kind"].get("move_path"):
        described["movedTo"] = moved.removeprefix(f"{cwd}/")
        diff = diff.removesuffix(f"\n\nMoved to: {moved}")
    return described | {"diff": diff}
