"""Decides which tool calls cannot change a file. Any call not known to be read-only is refused."""

import re
from typing import Any

from shepherd.domain import lead_tools
from shepherd.domain.queue_tools import TOOL_NAMES
from shepherd.domain.responses import Json

_TOOLS = frozenset({
    *TOOL_NAMES, "Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "ToolSearch",
    "AskUserQuestion", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput",
    "ExitPlanMode", *map(lead_tools.TOOL_NAMES.get, (lead_tools.LIST, lead_tools.RESULT)),
})  # fmt: skip
# These programs have no option that writes a file or runs a program, so any arguments are safe.
_ALWAYS_SAFE = frozenset(
    {"cat", "cd", "echo", "grep", "head", "ls", "pwd", "sleep", "stat", "tail", "wc"}
)
_GIT_COMMANDS = frozenset(
    {"blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"}
)
# These programs do have such options. git accepts abbreviated long options and combined short ones.
_UNSAFE_OPTION = {
    "find": re.compile(r"-(exec|ok|delete|fprint|fls)"),
    "rg": re.compile(r"--(pre|hostname-bin)"),
    "git": re.compile(r"--(ou|op|ext|textc)|-[a-zA-Z0-9]*O"),
}
# Only words that the shell takes literally, apart from globs: no `$`, backslash, bracket or `>`.
_WORD = r"""(?:[\w@%+=:,./^~*?-]|'[^']*'|"[^"$`\\!]*")+"""
_TOKEN = re.compile(
    rf"[ \t]*(?:(?P<quiet>2>/dev/null|2>&1)(?=[ \t;|&]|\Z)"
    rf"|(?P<end>\|\||&&|[|;\n])|(?P<word>{_WORD}))"
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_MAX_COMMAND_CHARS = 4_000


def is_harmless(tool_name: Any, tool_input: Any) -> bool:
    if not isinstance(tool_name, str) or not isinstance(tool_input, dict):
        return False
    if tool_name in ("Agent", "Task"):  # A sub-agent's own tool calls are checked separately.
        return not tool_input.get("isolation")
    if tool_name == "Bash":
        command = tool_input.get("command")
        return isinstance(command, str) and is_read_only_command(command)
    return tool_name in _TOOLS


def refusal() -> Json:
    reason = (
        f"Nothing may change until the user approves your steps. Write them with {TOOL_NAMES[0]} "
        "if you have not, and then end your turn. Reading tools work, and so do plain ls, cat, "
        "grep, find and git log, diff, show or status, with no redirection or substitution."
    )
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def is_read_only_command(command: str) -> bool:
    command, position = command.strip(), 0
    commands: list[list[str]] = [[]]
    while position < len(command) <= _MAX_COMMAND_CHARS:
        token = _TOKEN.match(command, position)
        if token is None:
            return False
        position = token.end()
        if token["end"]:
            commands.append([])
        elif token["word"]:
            commands[-1].append(token["word"])
    return position == len(command) and all(_reads(words) for words in commands if words)


def _reads(words: list[str]) -> bool:
    program, *arguments = (_QUOTED.sub(r"\1\2", word) for word in words)
    if program in _ALWAYS_SAFE:
        return True
    # A glob could turn a file's name into an option.
    if program not in _UNSAFE_OPTION or any(set("*?") & set(_QUOTED.sub("", w)) for w in words):
        return False
    if program == "git" and not _GIT_COMMANDS.intersection(arguments[:1]):
        return False
    return not any(map(_UNSAFE_OPTION[program].match, arguments))
