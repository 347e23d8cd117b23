"""`shepherd doctor`."""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json
from shepherd.domain.errors import Forbidden, ToolFailed
from shepherd.domain.responses import CheckResult
from shepherd.domain.tokens import new_token
from shepherd.home import Home
from shepherd.hosts import checks

if TYPE_CHECKING:
    from shepherd.sandbox.profiles import Sandboxes

app = typer.Typer()


@app.command()
def doctor(
    host: Annotated[
        Literal["local", "nomad"], typer.Option(help="With nomad, the server checks each node.")
    ] = "local",
    as_json: AsJson = False,
) -> None:
    """Check that this machine, or each node, has what Shepherd needs. It calls no model."""
    import asyncio

    findings: Sequence[CheckResult]
    if host == "nomad":
        findings = connect().check_nodes()
    else:
        home = Home.find()
        findings = [asyncio.run(checks.result_of(n, partial(c, home))) for n, c in _CHECKS.items()]
    if as_json:
        say_json(findings)
    else:
        for finding in findings:
            where = "{host}: ".format_map(finding) if host == "nomad" else ""
            say(f"{finding['result']:<8} {finding['check']:<9} {where}{finding['detail']}")
    raise typer.Exit(any(finding["result"] == "failed" for finding in findings))


async def _settings(home: Home) -> str:
    from shepherd.settings import load_settings

    load_settings(home)
    existing = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ToolFailed(f"Cannot write {home.path}. Set SHEPHERD_HOME to a folder that you can.")
    return f"state in {home.path}"


async def _tmux(home: Home) -> str:
    from shepherd.system.tmux import Tmux

    version, tmux = await checks.tmux_version(), Tmux(home.path)
    if pids := tmux.server_pids():
        await tmux.panes()  # Restores a socket that was removed, or says why it cannot.
    if len(pids) > 1:
        raise ToolFailed(
            f"{len(pids)} tmux servers run for {home.path}, because one had lost its socket. Its "
            "agents get no messages and show no screen. Archive and restore those sessions."
        )
    return version


async def _claude(home: Home) -> str:
    from shepherd.providers.claude.command import agent_environment

    env = agent_environment(os.environ, home.setting("token"))
    return await checks.claude_version(home.setting("claude"), env)


async def _hooks(home: Home) -> str:
    from shepherd.hosts.hook_check import check_hooks
    from shepherd.providers.claude import files
    from shepherd.providers.claude.command import agent_environment
    from shepherd.settings import load_settings

    if path := files.hooks_disabled_by(files.config_dir(os.environ), files.Folder(Path.cwd())):
        raise checks.Warn(f"{path} turns hooks off, so status is polled. See its disableAllHooks.")
    if not load_settings(home).hooks_ingest:
        raise checks.Warn("SHEPHERD_HOOKS_INGEST is 0, so status is polled. Unset it for hooks.")
    env = agent_environment(os.environ, home.setting("token"))
    return await check_hooks(home.setting("claude"), env, Path.cwd())


def _sandboxes(home: Home) -> "Sandboxes":
    from shepherd.sandbox.profiles import Sandboxes
    from shepherd.settings import load_settings

    home.create()
    return Sandboxes.of_server(
        home, load_settings(home), os.environ, home.setting("token") or new_token()
    )


async def _sandbox(home: Home) -> str:
    from shepherd.settings import load_settings

    try:
        await _sandboxes(home).check("autonomous")
    except Forbidden as error:
        needed = load_settings(home).sandbox_default_profile != "trusted"
        raise (
            error if needed else checks.Warn(f"Only `trusted` agents can start. {error}")
        ) from None
    return "bubblewrap works, and there is a model key to swap in"


async def _caps(home: Home) -> str:
    if (caps := _sandboxes(home).caps) and (how := await caps.describe()):
        return f"a sandboxed agent's memory and processes are capped through {how}"
    raise checks.Warn(
        "This system offers no cap on a sandboxed agent's memory; only its processes are capped, "
        "and not for root. Run Shepherd in a systemd user session (`loginctl enable-linger`)."
    )


async def _server(home: Home) -> str:
    from shepherd.client import Client
    from shepherd.server.main import bind
    from shepherd.settings import load_settings

    with Client(timeout_s=5) as client:
        if not client.is_local or home.address():
            count = len(client.sessions())
            if not client.health():
                parts = client.call("GET", "/api/health/checks")
                if failing := [f"{p['name']}: {p['problem']}" for p in parts if p["problem"]]:
                    raise ToolFailed(" ".join(failing))
            return f"{client.url} answers; sessions: {count}"
    for listener in bind(load_settings(home)):
        listener.close()
    return "not running; its ports are free, and the next command starts it"


_CHECKS: dict[str, Callable[[Home], Awaitable[str]]] = {
    "settings": _settings,
    "git": lambda _: checks.git_version(),
    "tmux": _tmux,
    "claude": _claude,
    "hooks": _hooks,
    "sandbox": _sandbox,
    "caps": _caps,
    "server": _server,
}
