"""Starts and stops the services that a repo's `run` declares."""

from dataclasses import dataclass

from shepherd.domain.errors import NotFound, WrongState
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import suggest, visible
from shepherd.domain.tokens import redact
from shepherd.domain.workspace_commands import SERVICE_PREFIX, Command
from shepherd.domain.workspace_responses import Service
from shepherd.hosts.registry import HostRegistry
from shepherd.sessions import ports
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.repo_commands import RepoCommands
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.store.database import Database
from shepherd.workspace_commands.runner import CommandRunner
from shepherd.workspace_commands.watcher import Watcher
from shepherd.workspaces.repo_config import CONFIG_FILE
from shepherd.workspaces.repos import Repos

_TOPIC = "run command"
_ALIVE = ("starting", "running", "not-listening")


@dataclass(eq=False)
class WorkspaceServices:
    _db: Database
    _registry: SessionRegistry
    _hosts: HostRegistry
    _repos: Repos
    _repo_commands: RepoCommands
    _runner: CommandRunner
    _watcher: Watcher
    _questions: Questions
    _operator_token: str | None

    def __post_init__(self) -> None:
        self._questions.register(_TOPIC, self._decide_consent, self._needs_consent, forward=None)

    async def listed(self, session: SessionRecord) -> list[Service]:
        """List the declared services, and any that still has a state but is no longer declared."""
        declared = (await self._repo_commands.declared(session)).services
        await self._watcher.refresh(session)
        unstarted: dict[str, Service] = {
            name: {"name": name, "state": "stopped", "port": _port(session, n), "exitCode": None}
            for n, name in enumerate(declared)
        }
        return list((unstarted | {each["name"]: each for each in session.services}).values())

    async def start(self, session: SessionRecord, name: str) -> Service:
        """Starting a service that is alive does nothing."""
        async with self._registry.lifecycle[session.id]:
            variables = await self._runner.prepare(session)
            if (known := await self._find(session, name))["state"] in _ALIVE:
                return known
            declared = await self._repo_commands.declared(session)
            if name not in declared.services:
                raise WrongState(f"The repo's `run` no longer has the service `{name}`.")
            if declared.asks.run:
                await self._ask_consent(session, name, declared.asks)
            if session.setup and session.on_host:
                raise WrongState(f"The set-up of {session.name} is running. Try again after it.")
            port = self._free_port(session, list(declared.services).index(name))
            session.service_ports = session.service_ports | {name: port}
            self._registry.save(session)
            script, variables = declared.services[name], variables | {"PORT": str(port)}
            await self._runner.start(session, Command(SERVICE_PREFIX + name, script, variables))
        return await self._find(session, name)

    async def stop(self, session: SessionRecord, name: str) -> Service:
        async with self._registry.lifecycle[session.id]:
            await self._find(session, name)
            await self._hosts.of(session).workspace_commands.stop(session, SERVICE_PREFIX + name)
        return await self._find(session, name)

    async def log(self, session: SessionRecord, name: str) -> str:
        await self._find(session, name)
        text = await self._hosts.of(session).workspace_commands.log(session, SERVICE_PREFIX + name)
        return redact(text.encode(), self._operator_token).decode()

    async def _find(self, session: SessionRecord, name: str) -> Service:
        services = {service["name"]: service for service in await self.listed(session)}
        if name in services:
            return services[name]
        if not services:
            raise NotFound(
                f"The repo has no `run` command. Add one to {CONFIG_FILE} and commit it on "
                f"{visible(session.own_workspace.base_branch)}, or set your own with "
                "`shepherd repo-config run=COMMAND`."
            )
        hint = suggest(name, services) or f" Choose one of: {', '.join(services)}."
        raise NotFound(f"The repo has no service `{visible(name)}`.{hint}")

    def _free_port(self, session: SessionRecord, index: int) -> int:
        if (port := _port(session, index)) is None:
            raise WrongState("No block of ports is free. Archive some sessions.")
        if port in session.listening:
            raise WrongState(f"Something else in {session.name} listens on port {port}. End that.")
        shares_network = not session.is_remote and session.sandbox_profile != "autonomous"
        if shares_network and not ports.is_free(port):
            raise WrongState(f"Another program has taken port {port}. End that, and try again.")
        return port

    async def _ask_consent(self, session: SessionRecord, name: str, asks: RepoAsks) -> None:
        names, shown = session.awaited_services or ([], asks)
        if shown != asks:  # The earlier names were asked for with other commands.
            names = []
        session.awaited_services = names if name in names else [*names, name], asks
        # The teardown removes what the services make, so it is asked about with them.
        teardown = [("At each archive", asks.teardown)] if asks.teardown else []
        commands = "\n\n".join(f"{when}: {visible(what)}" for when, what in (*asks.run, *teardown))
        self._questions.ask(
            session,
            _TOPIC,
            "Run this repo's services?",
            f"{CONFIG_FILE} of {session.own_workspace.repo_path} asks to run this as you:\n\n"
            f"{commands}",
            "Yes, and remember until it changes",
            "No, do not start it",
        )
        await self._db.committed()
        raise WrongState(
            f"`{name}` starts once you agree to the repo's `run`. Answer that request."
        )

    async def _needs_consent(self, session: SessionRecord) -> bool:
        return bool((await self._repo_commands.declared(session)).asks.run)

    async def _decide_consent(self, session: SessionRecord, choice: Choice) -> None:
        awaited, session.awaited_services = session.awaited_services, None
        if choice.yes and awaited:  # The consent is for what was shown, not for the file as it is.
            names, shown = awaited
            self._repos.consent(session.own_workspace.repo_path, shown)
            for name in names:
                await self.start(session, name)


def _port(session: SessionRecord, index: int) -> int | None:
    return session.port + 1 + index if session.port else None
