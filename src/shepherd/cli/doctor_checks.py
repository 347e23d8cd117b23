"""The checks that `shepherd doctor` runs on this machine."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from shepherd.client import Client
from shepherd.domain.errors import BadInput, Forbidden, ToolFailed, Warn
from shepherd.domain.responses import CheckResult
from shepherd.domain.tokens import new_token
from shepherd.home import Home, has_space
from shepherd.hosts import checks
from shepherd.hosts.agent_programs import AgentPrograms
from shepherd.providers import environment
from shepherd.providers import registry as providers
from shepherd.providers.protocol import Provider
from shepherd.sandbox.profiles import Sandboxes
from shepherd.server.main import bind
from shepherd.settings import load_settings
from shepherd.system.tmux import Tmux


def check_this_machine(home: Home) -> list[CheckResult]:
    agents = {provider.name: partial(_agent, provider) for provider in _in_use(home)}
    wanted = list((_FIRST_CHECKS | agents | _LAST_CHECKS).items())
    return [asyncio.run(checks.result_of(name, partial(check, home))) for name, check in wanted]


def _in_use(home: Home) -> list[Provider]:
    """List the providers that are installed or configured. One is enough, and it may be any."""
    try:
        settings = load_settings(home)
    except BadInput:  # The check of the settings says why.
        return [providers.default()]
    known = AgentPrograms({}, {}, settings.agent_definitions).known()
    named = {*settings.agents, *filter(home.setting, providers.BUILT_IN)}
    found = [each for each in known if each.name in named or shutil.which(each.program.command)]
    return found or [providers.default()]


async def _settings(home: Home) -> str:
    load_settings(home)
    existing = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ToolFailed(f"Cannot write {home.path}. Set SHEPHERD_HOME to a folder that you can.")
    home.keep_spaces_out_of_workspaces()
    if has_space(work := home.work.path):
        raise Warn(
            f"Workspaces are made in {work}, and the space in that path breaks some tools. "
            f"Make {home.path / 'work'} a link to a folder that has none."
        )
    return f"state in {home.path}" + ("" if work == home.path else f", workspaces in {work}")


async def _tmux(home: Home) -> str:
    version, tmux = await checks.tmux_version(), Tmux(home.path)
    if pids := tmux.server_pids():
        await tmux.panes()  # Restores a socket that was removed, or says why it cannot.
    if len(pids) > 1:
        raise ToolFailed(
            f"{len(pids)} tmux servers run for {home.path}, because one had lost its socket. Its "
            "agents get no messages and show no screen. Archive and restore those sessions."
        )
    return version


async def _agent(provider: Provider, home: Home) -> str:
    command = home.setting(provider.name) if provider.name in providers.BUILT_IN else None
    env = environment.for_agent(os.environ, home.setting("token"))
    found = await checks.agent_version(provider, command, env)
    if provider.sandbox and provider.name != providers.DEFAULT:
        try:
            _sandboxes(home).model_access(provider)
        except Forbidden as error:
            raise Warn(f"{found} can start only as `trusted`. {error}") from None
    return found


async def _hooks(home: Home) -> str:
    if providers.default() not in _in_use(home):
        return f"not needed without {providers.default().program.title}"
    if not load_settings(home).hooks_ingest:
        raise Warn("SHEPHERD_HOOKS_INGEST is 0, so status is polled. Unset it for hooks.")
    env = environment.for_agent(os.environ, home.setting("token"))
    return await checks.hooks_arrive(home.setting(providers.DEFAULT), env, Path.cwd())


def _sandboxes(home: Home) -> Sandboxes:
    home.create()
    token = home.setting("token") or new_token()
    return Sandboxes.of_server(home, load_settings(home), os.environ, token)


async def _sandbox(home: Home) -> str:
    provider = next((each for each in _in_use(home) if each.sandbox), providers.default())
    try:
        await _sandboxes(home).check("autonomous", provider)
    except Forbidden as error:
        if load_settings(home).sandbox_default_profile != "trusted":
            raise
        raise Warn(f"Only `trusted` agents can start. {error}") from None
    return "bubblewrap works, and there is a model key to swap in"


async def _caps(home: Home) -> str:
    if (caps := _sandboxes(home).caps) and (how := await caps.describe()):
        return f"a sandboxed agent's memory and processes are capped through {how}"
    raise Warn(
        "This system offers no cap on a sandboxed agent's memory; only its processes are capped, "
        "and not for root. Run Shepherd in a systemd user session (`loginctl enable-linger`)."
    )


async def _server(home: Home) -> str:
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


_FIRST_CHECKS: dict[str, Callable[[Home], Awaitable[str]]] = {
    "settings": _settings,
    "git": lambda _: checks.git_version(),
    "tmux": _tmux,
}
_LAST_CHECKS: dict[str, Callable[[Home], Awaitable[str]]] = {
    "hooks": _hooks,
    "network": lambda _: checks.network(os.environ),
    "sandbox": _sandbox,
    "caps": _caps,
    "server": _server,
}
