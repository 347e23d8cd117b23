"""Builds the sandbox of one session on this machine, according to its profile."""

import asyncio
import os
import re
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import psutil

from shepherd.domain.allowlist import endpoint
from shepherd.domain.errors import Forbidden
from shepherd.domain.launch import LaunchSpec, SandboxSpec
from shepherd.domain.responses import SandboxProfile
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.text import one_line
from shepherd.git import git, snapshots
from shepherd.home import Home
from shepherd.providers import environment, features
from shepherd.providers import registry as providers
from shepherd.providers.parts import ModelAccess
from shepherd.providers.protocol import Provider
from shepherd.sandbox import network, wrappers
from shepherd.sandbox.bubblewrap import Bubblewrap
from shepherd.sandbox.mounts import TOOLCHAINS, Mounts
from shepherd.sandbox.options import SandboxOptions
from shepherd.sandbox.resource_caps import Cap, ResourceCaps
from shepherd.sidecar.children import BOOTSTRAP
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system import processes, proxies, trust_store
from shepherd.system.networks import Network
from shepherd.system.variables import TOOLCHAIN_PATHS

if TYPE_CHECKING:  # A node's job does not load pydantic.
    from shepherd.settings import Settings

_PATH_VARIABLES = (
    *trust_store.VARIABLES, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT",
    *TOOLCHAIN_PATHS,
)  # fmt: skip
_PLAIN_VARIABLE = re.compile(r"PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|PYENV_VERSION")
_FIRST_UNPRIVILEGED_PORT = 1_024
_MIN_KEY_CHARS = 16  # A shorter header is no key, and could be part of any variable.
_COMMAND_CACHE_TTL_S = 30  # Mounts are cached, because finding them can take as long as a snapshot.


class Sandboxes:
    def __init__(
        self,
        home: Home,
        options: SandboxOptions,
        env: Mapping[str, str],
        *,
        caps: ResourceCaps | None = None,
        operator_token: str | None = None,
        escape_risk: str | None = None,
        claude: str | None = None,
        private_folder: Path | None = None,
    ) -> None:
        """``escape_risk`` describes how an agent with network access could escape, if it could.

        A node passes no ``caps``, because they would move the agent out of Nomad's cgroup.
        Its ``private_folder`` holds a private home that was made before the session was known.
        """
        self._home, self._settings, self._env = home, options, env
        self.caps, self._operator_token, self._escape_risk = caps, operator_token, escape_risk
        self._user_home = Path(env.get("HOME") or Path.home())
        self._bubblewrap = Bubblewrap(home)
        self._claude, self._private_folder = claude, private_folder
        self._working_wrapper: object = None
        self._snapshot_commands: dict[tuple[str, ...], tuple[float, list[str]]] = {}

    @classmethod
    def of_server(
        cls, home: Home, settings: "Settings", env: Mapping[str, str], operator_token: str | None
    ) -> Self:
        memory_mb = settings.sandbox_memory_mb or psutil.virtual_memory().total // 2**21
        options = msgspec.convert(settings, SandboxOptions, from_attributes=True)
        escape_risk = None
        if settings.nomad and not any(map(os.environ.get, ("NOMAD_TOKEN", "NOMAD_CLIENT_CERT"))):
            escape_risk = (
                "Nomad takes jobs from anyone, so a `standard` agent could run one with no "
                "sandbox. Turn its ACLs on and set NOMAD_TOKEN"
            )
        if operator_token is None:
            escape_risk = (
                "Under --no-auth a `standard` agent could reach the open API and start agents "
                "with no sandbox. Serve without --no-auth"
            )
        caps = ResourceCaps(memory_mb, settings.sandbox_max_processes)
        return cls(
            home,
            options,
            env,
            caps=caps,
            operator_token=operator_token,
            escape_risk=escape_risk,
            claude=settings.claude,
        )

    def for_nodes(self) -> SandboxOptions:
        """Return the options, with the value of each added variable filled in."""
        variables = self._added_variables()
        added = [f"{name}={value}" for name, value in variables.items()]
        return msgspec.structs.replace(self._settings, sandbox_env=added)

    def check_escape_risk(self, profile: SandboxProfile) -> None:
        if profile == "standard" and self._escape_risk:
            raise Forbidden(f"{self._escape_risk}, or choose `autonomous`.")

    async def check(self, profile: SandboxProfile, provider: Provider) -> None:
        """Raise Forbidden unless this machine can enforce the whole profile."""
        if profile == "trusted":
            return
        self.check_escape_risk(profile)
        await self._bubblewrap.check()
        self.model_access(provider)
        is_default = provider.name == providers.DEFAULT
        if is_default and self._claude and (found := shutil.which(Path(self._claude).expanduser())):
            await self.check_wrapper(Path(found).absolute())

    async def check_wrapper(self, program: Path) -> None:
        """Raise Forbidden if `claude` is a wrapper script that would not work in a sandbox."""
        if not wrappers.script_text(program):
            return
        chain, added = wrappers.chain(program), self._added_variables()
        wrappers.check_variables(chain, added)
        identity = [(path.resolve(), path.stat().st_mtime_ns) for path in chain]
        if identity == self._working_wrapper:
            return
        mounts = await asyncio.to_thread(self._system_mounts)
        for path in chain:
            mounts.add_program(path)
        home = Path("/tmp")
        command = self._bubblewrap.command(mounts, home, network=False)
        env = self._variables(home) | network.without_proxies(added)
        done = await processes.run([*command, str(program), "--version"], env=env, timeout_s=30)
        if done.code != 0:
            said = one_line(done.stderr or f"exit code {done.code}", 300)
            raise Forbidden(
                f"{program} is a script that fails in a sandbox, which has another home folder and "
                f"few of your files: {said}. Set SHEPHERD_CLAUDE to the program that it runs, or "
                "add what it needs to SHEPHERD_SANDBOX_MOUNTS. Then run `shepherd stop`."
            )
        self._working_wrapper = identity

    def model_access(self, provider: Provider, session: SessionRecord | None = None) -> ModelAccess:
        """Raise Forbidden unless a sandboxed agent can reach its model without seeing the key."""
        added, support = self._added_variables(), features.sandbox_of(provider)
        model = support.model_access(self._env, added, session)
        network.check(support.variables(self._env), added)
        keys = (value.removeprefix("Bearer ") for value in model.headers.values())
        _refuse_secrets(added, [key for key in keys if len(key) >= _MIN_KEY_CHARS])
        _refuse_secrets(added, self._keys_of(provider))
        return model

    def config_dir(self, session: SessionRecord) -> Path:
        return self._folder(session) / session.agent_provider

    def allowed_hosts(self, session: SessionRecord) -> list[str]:
        return [*self._settings.sandbox_extra_hosts, *session.allowed_hosts]

    async def confine(
        self,
        session: SessionRecord,
        spec: LaunchSpec,
        joins: Network | None = None,
        *,
        command: str = "",
    ) -> None:
        """Change a launch so that it runs in the session's sandbox, with no secret inside.

        ``command`` names a workspace command, which runs beside the agent.
        """
        workspace, autonomous = session.own_workspace, session.sandbox_profile == "autonomous"
        private_home, config = self._private_home(session), self.config_dir(session)
        run = RunFolder(self._home.runs / session.id)
        for folder in (private_home, config, run.images):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        provider = providers.of(session)
        support = features.sandbox_of(provider)
        model, env = self.model_access(provider, session), support.variables(self._env)
        private = support.private_config(self._env, session, private_home, config)
        toolchains = {private_home / name: self._user_home / name for name in TOOLCHAINS}
        links = {link: target for link, target in toolchains.items() if target.exists()}
        mounts, identity = await asyncio.gather(self._mounts(workspace), _git_identity(workspace))
        for program in wrappers.chain(Path(spec.executable)):
            mounts.add_program(program)
        for path in (private_home, config, Path(workspace.path)):
            mounts.writable(path)
        for path in (run.images, run.relay, BOOTSTRAP):
            mounts.read_only(path)
        for path in private.shared:
            mounts.found(path)
        cap_name = f"{session.id}-{command or session.run}"
        cap = await self.caps.make(cap_name) if self.caps else Cap([], {}, [])
        entering = self._bubblewrap.command(
            mounts, Path(workspace.path), network=not autonomous, cgroups=cap.cgroups, joins=joins
        )
        allowed = self.allowed_hosts(session) if autonomous else None
        added = self._added_variables()
        via = proxies.for_url(env, model.url, proxies.FOR_CLAUDE)
        spec.env = self._variables(private_home) | private.variables
        spec.env |= network.without_proxies(added)
        spec.sandbox = SandboxSpec(
            command=[*cap.prefix, *entering],
            command_env=cap.env,
            cgroups=list(map(str, cap.cgroups)),
            max_processes=self._settings.sandbox_max_processes,
            files={} if command else _by_name(private.files),
            seeds=_by_name(private.seeds | {private_home / ".gitconfig": identity}),
            links=_by_name(links | private.links),
            model_routes=model.routes,
            model_url_variable=model.url_variable,
            model_url=model.url,
            model_key_variable=model.variable,
            model_headers=model.headers,
            model_via_proxy=via.url if via else None,
            model_ca_files=trust_store.paths(env),
            proxy_variables=network.proxy_variables(env, added),
            allowed_hosts=allowed,
            forwarded_ports=_loopback_ports(allowed or []),
        )

    async def snapshot_command(self, session: SessionRecord) -> list[str]:
        """Return a command prefix that runs git in the clone, with no network and no secret."""
        await self._bubblewrap.check()
        workspace, now = session.own_workspace, time.monotonic()
        known = self._snapshot_commands
        for stale in [key for key, (at, _) in known.items() if now - at > _COMMAND_CACHE_TTL_S]:
            del known[stale]
        if (key := (workspace.path, workspace.repo_path, *workspace.borrowed_objects)) not in known:
            mounts = await self._mounts(workspace)
            mounts.writable(Path(workspace.path))
            mounts.read_only(snapshots.SCRIPT)
            known[key] = now, self._bubblewrap.command(mounts, Path(workspace.path), network=False)
        variables = (f"PATH={self._env.get('PATH', os.defpath)}", "HOME=/tmp")
        return [*known[key][1], "/usr/bin/env", *variables]

    async def kill_orphans(self) -> None:
        await asyncio.to_thread(self._bubblewrap.kill_orphans)

    def _private_home(self, session: SessionRecord) -> Path:
        return self._folder(session) / "home"

    def _folder(self, session: SessionRecord) -> Path:
        sandboxes = self._home.work_of(session.own_workspace.path).sandboxes
        return self._private_folder or sandboxes / session.id

    async def _mounts(self, workspace: Workspace) -> Mounts:
        def gather() -> Mounts:
            mounts = self._system_mounts()
            # Mount only the objects, because the rest of `.git` may hold a remote's password.
            for store in workspace.borrowed_objects:
                if source := workspace.moved_objects.get(store):
                    mounts.read_only_at(Path(source), Path(store))
                else:
                    mounts.read_only(Path(store))
            mounts.hide(Path(workspace.repo_path))
            return mounts

        return await asyncio.to_thread(gather)

    def _system_mounts(self) -> Mounts:
        """Return what every sandbox sees. This blocks."""
        state = (work.path for work in self._home.work_folders)
        mounts, env = Mounts(self._user_home, *state), self._env_with_settings()
        mounts.add_system()
        mounts.add_toolchains(self._env)
        mounts.add_program(Path(sys.executable).resolve())
        for path in self._path_variables(env).values():
            if Path(path).is_absolute():
                mounts.found(Path(path))
        for entry in self._settings.sandbox_mounts:
            shared = Path(entry.removesuffix(":rw").removesuffix(":ro")).expanduser()
            (mounts.writable if entry.endswith(":rw") else mounts.read_only)(shared)
        logins = proxies.logins(self._env) | proxies.logins(env)
        for file in network.files_holding(logins, Path("/etc")):
            (empty := self._home.path / "empty").touch()
            mounts.replace(file, empty)
        return mounts

    def _env_with_settings(self) -> Mapping[str, str]:
        with suppress(Forbidden):  # A broken settings file must not stop a snapshot.
            return environment.with_settings(self._env)
        return self._env

    def _path_variables(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Certificates may also be named in Claude Code's settings, which a sandbox lacks."""
        inherited = {name: self._env[name] for name in _PATH_VARIABLES if name in self._env}
        return inherited | {n: settings[n] for n in trust_store.VARIABLES if n in settings}

    def _variables(self, home: Path) -> dict[str, str]:
        plain = {n: value for n, value in self._env.items() if _PLAIN_VARIABLE.fullmatch(n)}
        paths = self._path_variables(self._env_with_settings())
        return plain | paths | {"HOME": str(home), "SHELL": "/bin/bash"}

    def _added_variables(self) -> dict[str, str]:
        added = {}
        for entry in self._settings.sandbox_env:
            name, has_value, value = entry.partition("=")
            if has_value or name in self._env:
                added[name] = value if has_value else self._env[name]
        # Another CLI's key is refused only for that CLI, since a repo's own code may need it.
        _refuse_secrets(added, [*self._keys_of(providers.default()), self._operator_token])
        return added

    def _keys_of(self, provider: Provider) -> list[str | None]:
        envs = (self._env, self._env_with_settings())
        return [env.get(name) for env in envs for name in provider.conventions.key_variables]


def _by_name(by_path: Mapping[Path, str | Path]) -> dict[str, str]:
    return {str(path): str(value) for path, value in by_path.items()}


def _refuse_secrets(added: Mapping[str, str], secrets: Sequence[str | None]) -> None:
    for name, value in added.items():
        if any(secret and secret in value for secret in secrets):
            raise Forbidden(
                f"{name} holds the model key or the operator token, which stay outside every "
                "sandbox. Take it out of SHEPHERD_SANDBOX_ENV."
            )


async def _git_identity(workspace: Workspace) -> str:
    """Return a `.gitconfig` with the user's name and address, and none of their credentials."""
    keys = ("name", "email")
    values = await asyncio.gather(
        *(git.ask(Path(workspace.repo_path), "config", f"user.{k}") for k in keys)
    )
    quoted = (re.sub(r'(["\\])', r"\\\1", " ".join((value or "").split())) for value in values)
    return "[user]\n" + "".join(f'\t{k} = "{v}"\n' for k, v in zip(keys, quoted, strict=True) if v)


def _loopback_ports(allowed: list[str]) -> list[int]:
    """Return the allowed ports on `127.0.0.1`. Tools bypass the proxy there, so we forward them."""
    listed = (endpoint(entry) for entry in allowed if re.fullmatch(r"127\.0\.0\.1:\d+", entry))
    return sorted({port for _, port in listed if port >= _FIRST_UNPRIVILEGED_PORT})
