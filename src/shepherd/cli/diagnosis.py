"""`shepherd doctor`."""

import os
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.output import say, say_json
from shepherd.domain.errors import Forbidden, ShepherdError, ToolFailed
from shepherd.domain.tokens import new_token
from shepherd.home import Home

if TYPE_CHECKING:
    from shepherd.hosts.sandbox import Sandboxes

app = typer.Typer()


class _Warning(ShepherdError):
    """Shepherd works, but not at its best."""


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check that this machine has what Shepherd needs. It starts no server and no agent."""
    import asyncio

    async def examine(name: str, check: Callable[[Home], Awaitable[str]]) -> dict[str, str]:
        try:
            return {"check": name, "result": "ok", "detail": await check(Home.find())}
        except ShepherdError as error:
            result = "warning" if isinstance(error, _Warning) else "failed"
            return {"check": name, "result": result, "detail": str(error)}

    findings = [asyncio.run(examine(name, check)) for name, check in _CHECKS.items()]
    if as_json:
        say_json(findings)
    else:
        for finding in findings:
            say("{result:<8} {check:<9} {detail}".format(**finding))
    raise typer.Exit(any(finding["result"] == "failed" for finding in findings))


async def _settings(home: Home) -> str:
    from shepherd.settings import load_settings

    load_settings(home)
    existing = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ToolFailed(f"Cannot write {home.path}. Set SHEPHERD_HOME to a folder that you can.")
    return f"state in {home.path}"


async def _git(_: Home) -> str:
    from shepherd.tools.git import git

    if not shutil.which("git"):
        raise ToolFailed("git is not on PATH. Install it with `sudo apt install git`.")
    return await git(Path("/"), "--version")


async def _tmux(home: Home) -> str:
    from shepherd.tools import tmux

    version = await tmux.Tmux(home.path).version()
    if version and version < tmux.MIN_VERSION:
        raise ToolFailed(
            f"tmux {_dotted(version)} is older than {_dotted(tmux.MIN_VERSION)}. Upgrade it."
        )
    return f"tmux {_dotted(version or ())}"


async def _claude(home: Home) -> str:
    from shepherd.claude.command import TESTED_VERSION, agent_environment
    from shepherd.claude.overlay import HTTP_HOOKS_SINCE
    from shepherd.hosts.installed_claude import ClaudeFinder

    env = agent_environment(os.environ, home.setting("token"))
    claude = await ClaudeFinder(home.setting("claude") or "claude", env).find()
    found = f"Claude Code {_dotted(claude.version)} at {claude.path}"
    if claude.version < HTTP_HOOKS_SINCE:
        raise _Warning(f"{found} has no HTTP hooks, so status is polled. Run `claude update`.")
    return f"{found} (tested with {TESTED_VERSION})"


async def _hooks(home: Home) -> str:
    from shepherd.claude import files
    from shepherd.settings import load_settings

    if path := files.hooks_disabled_by(files.config_dir(os.environ), files.Folder(Path.cwd())):
        raise _Warning(f"{path} turns hooks off, so status is polled. See its disableAllHooks.")
    if not load_settings(home).hooks_ingest:
        raise _Warning("SHEPHERD_HOOKS_INGEST is 0, so status is polled. Unset it for hooks.")
    return "no setting turns them off"


def _sandboxes(home: Home) -> "Sandboxes":
    from shepherd.hosts.sandbox import Sandboxes
    from shepherd.settings import load_settings

    home.create()
    return Sandboxes(home, load_settings(home), os.environ, home.setting("token") or new_token())


async def _sandbox(home: Home) -> str:
    from shepherd.settings import load_settings

    try:
        await _sandboxes(home).check("autonomous")
    except Forbidden as error:
        needed = load_settings(home).sandbox_default_profile != "trusted"
        raise error if needed else _Warning(f"Only `trusted` agents can start. {error}") from None
    return "bubblewrap works, and there is a model key to swap in"


async def _caps(home: Home) -> str:
    if how := await _sandboxes(home).caps.describe():
        return f"a sandboxed agent's memory and processes are capped through {how}"
    raise _Warning(
        "This system offers no cap on a sandboxed agent's memory; only its processes are capped, "
        "and not for root. Run Shepherd in a systemd user session (`loginctl enable-linger`)."
    )


async def _server(home: Home) -> str:
    from shepherd.api.server import bind
    from shepherd.client import Client
    from shepherd.settings import load_settings

    with Client(timeout_s=5) as client:
        if not client.is_local or home.address():
            return f"{client.url} answers; sessions: {len(client.sessions())}"
    for listener in bind(load_settings(home)):
        listener.close()
    return "not running; its ports are free, and the next command starts it"


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


_CHECKS = {
    "settings": _settings,
    "git": _git,
    "tmux": _tmux,
    "claude": _claude,
    "hooks": _hooks,
    "sandbox": _sandbox,
    "caps": _caps,
    "server": _server,
}
