"""The hooks that Shepherd passes through `claude --settings`.

The overlay is on the command line, where anyone can read it, so it never contains a token. Claude
Code fills the placeholder from its environment.
"""

import copy
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shepherd.domain.launch import session_url
from shepherd.domain.responses import Json
from shepherd.providers.programs import Version

TOKEN_VARIABLE = "SHEPHERD_TOKEN"
RELAY = Path(__file__).with_name("relay.py")
# A link to that script, at a path that every release has. It serves agents with no run folder.
_LASTING_RELAY = Path(__file__).parents[2] / "claude/relay.py"
HTTP_HOOKS_SINCE: Version = (2, 1, 63)

_CORE_EVENTS = (
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "SessionStart",
    "Stop",
    "SessionEnd",
    "SubagentStart",
    "SubagentStop",
)
# An unknown event makes the CLI stop at a warning, so each has the first version that supports it.
_MORE_EVENTS: dict[str, Version] = {
    "UserPromptSubmit": HTTP_HOOKS_SINCE,
    "PreToolUse": HTTP_HOOKS_SINCE,
    "PermissionRequest": HTTP_HOOKS_SINCE,
    "StopFailure": (2, 1, 78),
    "Interrupt": (2, 1, 337),
}
_BLOCK_ON_FAILURE_SINCE: Version = (2, 1, 295)
_TIMEOUT_S = 5
_HOLD_TIMEOUT_S = 86_400


def build_hooks_fragment(*, base_url: str, session_id: str, token: str | None) -> dict[str, Any]:
    """Return the value of the ``hooks`` key that reports an agent's events to Shepherd.

    ``token`` only decides whether the hooks send one: with None they send no header. Its value is
    never used; put it in the agent's environment as ``SHEPHERD_TOKEN``.
    """
    url = f"{session_url(base_url, session_id)}/hooks"
    return {event: _http_hook(url, token, _TIMEOUT_S) for event in _CORE_EVENTS}


def build_overlay(
    *,
    base_url: str,
    session_id: str,
    token: str | None,
    version: Version,
    relay: Sequence[str] = (),
) -> dict[str, Any]:
    """Return the full settings for a launch: the fragment and the other hooks that status needs."""
    hooks = build_hooks_fragment(base_url=base_url, session_id=session_id, token=token)
    url = f"{session_url(base_url, session_id)}/hooks"
    for event, since in _MORE_EVENTS.items():
        if version >= since:
            timeout_s = _HOLD_TIMEOUT_S if event == "PermissionRequest" else _TIMEOUT_S
            hooks[event] = _http_hook(url, token, timeout_s)
    # Claude Code silently skips HTTP hooks for SessionStart.
    command = shlex.join(relay_argv(relay, url, signed=token is not None))
    hooks["SessionStart"].append(
        {"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT_S}]}
    )
    return {"hooks": hooks}


def fail_closed(overlay: dict[str, Any], version: Version) -> dict[str, Any]:
    """Return the overlay for an agent whose tool calls must pass the approval gate.

    Claude Code reloads its settings while it runs. With this, a later `disableAllHooks` has no
    effect, and a tool call is blocked if its hook fails or is refused. The agent also stays in
    the process that was started for it: a background job may lack the session's token.
    """
    guarded = copy.deepcopy(overlay)
    guarded |= {"disableAllHooks": False, "disableAgentView": True}
    if version >= _BLOCK_ON_FAILURE_SINCE:
        guarded["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"] = "block"
    return guarded


def mcp_config(base_url: str, session_id: str, *, signed: bool) -> str:
    """Return the value for `--mcp-config`. Like the overlay, it holds only a placeholder."""
    server: Json = {"type": "http", "url": f"{session_url(base_url, session_id)}/mcp"}
    if signed:
        server["headers"] = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
    return json.dumps({"mcpServers": {"shepherd": server}})


def relay_program(script: Path) -> list[str]:
    return [os.path.realpath(sys.executable), "-I", "-S", str(script)]


def relay_argv(relay: Sequence[str], url: str, *, signed: bool) -> list[str]:
    """``relay`` is the `relay_program` on the agent's machine. By default, it is this one's."""
    return [*(relay or relay_program(_LASTING_RELAY)), url, TOKEN_VARIABLE if signed else "-"]


def _http_hook(url: str, token: str | None, timeout_s: int) -> list[dict[str, Any]]:
    hook: dict[str, Any] = {"type": "http", "url": url, "timeout": timeout_s}
    if token is not None:
        hook["headers"] = {"Authorization": f"Bearer ${TOKEN_VARIABLE}"}
        hook["allowedEnvVars"] = [TOKEN_VARIABLE]
    return [{"matcher": "*", "hooks": [hook]}]
