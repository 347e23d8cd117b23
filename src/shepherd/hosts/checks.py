"""The checks that `shepherd doctor` runs on every machine that runs agents."""

import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from shepherd.domain.errors import ShepherdError, ToolFailed, Warn
from shepherd.domain.responses import CheckResult
from shepherd.git import git
from shepherd.providers import environment, features
from shepherd.providers import registry as providers
from shepherd.providers.programs import ProgramFinder, dotted
from shepherd.providers.protocol import Provider
from shepherd.system import proxies, tmux, trust_store

_GIT_FOR_MERGES = (2, 39)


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
            f"tmux {dotted(version)} is older than {dotted(tmux.MIN_VERSION)}. Upgrade it."
        )
    return f"tmux {dotted(version or ())}"


async def agent_version(provider: Provider, command: str | None, env: Mapping[str, str]) -> str:
    program = await ProgramFinder(provider.program, command, env).find()
    if provider.hooks:
        provider.hooks.check_version(program)
    title, _, _, tested, _ = provider.program
    if tested is None:
        return f"{title} at {program.path}"
    return f"{title} {dotted(program.version)} at {program.path} (tested with {tested})"


async def hooks_arrive(command: str | None, env: Mapping[str, str], folder: Path | None) -> str:
    """Try the default CLI in a folder or, with None, as it would run on this node."""
    provider = providers.default()
    checkouts = await _checkouts(folder) if folder else None
    finder = ProgramFinder(provider.program, command, env)
    return await features.hooks_of(provider).check_arrival(finder, checkouts)


async def _checkouts(folder: Path) -> tuple[Path, Path]:
    """Return the roots of the folder's checkout and main checkout, or the folder if not in git."""
    try:
        checkout = await git.repo_root(folder)
        listing = await git.git(checkout, "worktree", "list", "--porcelain")
    except ShepherdError:
        return folder, folder
    return checkout, Path(listing.split("\n")[0].removeprefix("worktree "))


async def network(env: Mapping[str, str]) -> str:
    """Check the proxy and certificate variables. No connection is made."""
    try:
        env = environment.with_settings(env)
        found = proxies.all_configured(env)
    except ShepherdError as error:
        raise Warn(str(error)) from None
    if names := trust_store.unusable(env):
        raise Warn(f"{' and '.join(names)} must name certificates in PEM format, and is ignored.")
    return f"through {' and '.join(map(str, found))}, except to loopback" if found else "no proxy"
