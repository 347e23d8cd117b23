"""The checks that `shepherd doctor` runs on every machine that runs agents."""

import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.responses import CheckResult
from shepherd.git import git
from shepherd.providers.claude.command import PROGRAM, TESTED_VERSION
from shepherd.providers.claude.model_route import ModelRoute
from shepherd.providers.claude.overlay import HTTP_HOOKS_SINCE
from shepherd.providers.programs import ProgramFinder
from shepherd.system import proxies, tmux, trust_store

_GIT_FOR_MERGES = (2, 39)


class Warn(ShepherdError):
    """A check found a problem that limits Shepherd, but does not stop it from working."""


async def result_of(name: str, check: Callable[[], Awaitable[str]]) -> CheckResult:
    try:
        return {"check": name, "result": "ok", "detail": await check()}
    except Warn as error:
        return {"check": name, "result": "warning", "detail": str(error)}
    except (ShepherdError, OSError) as error:
        return {"check": name, "result": "failed", "detail": str(error)}


async def git_version() -> str:
    if not shutil.which("git"):
        raise ToolFailed("git is not on PATH. Install it with `sudo apt install git`.")
    reported = await git.git(Path("/"), "--version")
    if tuple(map(int, re.findall(r"\d+", reported)[:2])) < _GIT_FOR_MERGES:
        raise Warn(f"{reported} cannot try merges, so nothing can land from here. Upgrade to 2.39.")
    return reported


async def tmux_version() -> str:
    version = await tmux.Tmux(Path("/")).version()
    if version and version < tmux.MIN_VERSION:
        raise ToolFailed(
            f"tmux {_dotted(version)} is older than {_dotted(tmux.MIN_VERSION)}. Upgrade it."
        )
    return f"tmux {_dotted(version or ())}"


async def claude_version(command: str | None, env: Mapping[str, str]) -> str:
    claude = await ProgramFinder(PROGRAM, command or "claude", env).find()
    found = f"Claude Code {_dotted(claude.version)} at {claude.path}"
    if claude.version < HTTP_HOOKS_SINCE:
        raise Warn(f"{found} has no HTTP hooks, so status is polled. Run `claude update`.")
    return f"{found} (tested with {TESTED_VERSION})"


async def network(env: Mapping[str, str]) -> str:
    """Check the proxy and certificate variables. No connection is made."""
    try:
        env = ModelRoute(env).env
        found = proxies.all_configured(env)
    except ShepherdError as error:
        raise Warn(str(error)) from None
    if names := trust_store.unusable(env):
        raise Warn(f"{' and '.join(names)} must name certificates in PEM format, and is ignored.")
    return f"through {' and '.join(map(str, found))}, except to loopback" if found else "no proxy"


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
