"""Codex's flags, modes and folders."""

import heapq
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.mcp import SERVER_NAME
from shepherd.domain.responses import PermissionMode
from shepherd.providers.programs import Program
from shepherd.system.folders import Folder

TESTED_VERSION = "0.177.3"
PROGRAM = Program(
    title="Codex",
    command="codex",
    remedy="Install it with `npm install -g @openai/codex`, or set SHEPHERD_CODEX.",
    tested_version=TESTED_VERSION,
    oldest_version=(0, 177, 0),
)
HOME_VARIABLE = "CODEX_HOME"
# Set for an agent that has Shepherd's config instead of the user's.
KEY_VARIABLE = "SHEPHERD_MODEL_KEY"
MCP_VARIABLE = "SHEPHERD_MCP_TOKEN"
PRIVATE_PROVIDER = "shepherd"

_THREAD_ID = re.compile(r"[0-9a-f-]{36}")
_MAX_SEARCHED, _MAX_LINE_BYTES = 200, 1024 * 1024
_FOR_BOTH_PROGRAMS = ("-c", "--config", "--enable", "--disable")


class Mode(NamedTuple):
    sandbox: str
    approval: str
    meaning: str


_ASKING = Mode("workspace-write", "untrusted", "Asks before each edit and command.")
MODES: dict[PermissionMode, Mode] = {
    "manual": _ASKING,
    "default": _ASKING._replace(meaning="The same as `manual`."),
    "plan": _ASKING._replace(meaning="Presents a plan first, and then asks as `manual` does."),
    "acceptEdits": Mode(
        "workspace-write", "on-request", "Works in Codex's own sandbox, and asks to leave it."
    ),
    "dontAsk": Mode("workspace-write", "never", "Works in Codex's own sandbox, and never asks."),
    "bypassPermissions": Mode("danger-full-access", "never", "Never asks."),
}


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get(HOME_VARIABLE) or Path(env.get("HOME") or Path.home(), ".codex"))


def has_thread(env: Mapping[str, str], thread_id: str | None) -> bool:
    """A thread is stored only once it has had a turn."""
    if not _THREAD_ID.fullmatch(thread_id or ""):
        return False
    return any(home(env).glob(f"sessions/*/*/*/rollout-*-{thread_id}.jsonl*"))


def latest_thread(config: Folder, cwd: Path) -> str | None:
    """Return the last thread that a user began in this folder."""
    paths = heapq.nlargest(_MAX_SEARCHED, config.path.glob("sessions/*/*/*/rollout-*.jsonl"))
    for path in paths:
        name = str(path.relative_to(config.path))
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            with config.open(name) as file:
                about = json.loads(file.readline(_MAX_LINE_BYTES))["payload"]
            if about["cwd"] == str(cwd) and about["thread_source"] == "user":
                return str(about["id"])
    return None


def override(key: str, value: str) -> list[str]:
    return ["-c", f"{key}={json.dumps(value)}"]


def to_sidecar(url: str) -> list[str]:
    """Return the flags that send a sandboxed agent's model calls to its sidecar."""
    return [
        *override("model_provider", PRIVATE_PROVIDER),
        *override(f"model_providers.{PRIVATE_PROVIDER}.base_url", url),
    ]


def with_mcp_server(url: str) -> list[str]:
    values = {
        "url": url,
        "bearer_token_env_var": MCP_VARIABLE,
        "default_tools_approval_mode": "approve",
    }
    table = ",".join(f"{key}={json.dumps(value)}" for key, value in values.items())
    return ["-c", f"mcp_servers.{SERVER_NAME}={{{table}}}"]


def for_app_server(args: Sequence[str]) -> list[str]:
    """Return those of the user's flags that change the configuration, which the server reads."""
    kept = []
    for previous, arg in zip(["", *args], args, strict=False):
        if previous in _FOR_BOTH_PROGRAMS or arg.startswith(_FOR_BOTH_PROGRAMS):
            kept.append(arg)
    return kept
