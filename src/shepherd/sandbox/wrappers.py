"""Reads a script that stands in for `claude`, to see what it needs in a sandbox."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.errors import Forbidden
from shepherd.providers.environment import is_routing
from shepherd.system import proxies

_MAX_SCRIPT_BYTES = 64 * 1024
_MAX_DEPTH = 3
# Only Claude Code itself is mounted. Anything else that a script names could be a secret.
_CLAUDE = re.compile(r".*/(claude|claude\.exe|claude-code/cli\.js|claude/versions/[^/]+)")
_PATH = re.compile(r"""/[^\s"'`;|&<>()$]+""")


def script_text(program: Path) -> str:
    """Return a wrapper's text without its comment lines, or nothing for any other program."""
    try:
        with program.open("rb") as file:
            start = file.read(_MAX_SCRIPT_BYTES)
    except OSError:
        return ""
    if not start.startswith(b"#!") or len(start) == _MAX_SCRIPT_BYTES:
        return ""
    return re.sub(r"(?m)^\s*#.*", "", os.fsdecode(start)) or "\n"


def chain(program: Path, depth: int = _MAX_DEPTH) -> list[Path]:
    """Return a program and each `claude` that it names, by a full path or from its own folder."""
    found = [program]
    for named in _PATH.findall(script_text(program)) if depth else ():
        for path in (Path(named), program.resolve().parent / named.lstrip("/")):
            is_claude = _CLAUDE.fullmatch(str(path)) and os.path.isfile(path)  # noqa: PTH113
            if is_claude and path not in found:
                found += chain(path, depth - 1)
    return list(dict.fromkeys(found))


def check_variables(programs: list[Path], passed_in: Mapping[str, str]) -> None:
    """Raise Forbidden if a script sets a key or a route, which belong in the agent's sidecar."""
    for program in programs:
        for name in re.findall(r"(?<![\w$-])(\w+)=", script_text(program)):
            if (is_routing(name) and name not in passed_in) or name in proxies.FOR_CLAUDE:
                raise Forbidden(
                    f"{program} is a script that sets {name}. A sandboxed agent could read it, and "
                    "would bypass Shepherd's way to the model. Move the variable to the `env` of "
                    "Claude Code's settings.json, or choose the profile `trusted`."
                )
