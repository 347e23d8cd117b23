"""Starts an agent in its workspace, and cleans up after it has ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from shepherd.domain import observations as seen
from shepherd.domain.errors import OutOfReach, ShepherdError, WrongState
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line
from shepherd.domain.tokens import new_token, token_hash
from shepherd.home import Home
from shepherd.hosts.agent_programs import AgentPrograms
from shepherd.hosts.environments import Environments
from shepherd.hosts.registry import HostRegistry
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.hook_parts import Transcripts
from shepherd.providers.programs import Installed
from shepherd.providers.protocol import LaunchContext
from shepherd.sessions import conversation_copies, ports, takeover
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.sessions.status.spools import SpoolReader
from shepherd.settings import Settings
from shepherd.store.database import Database
from shepherd.system.clock import now_ms
from shepherd.system.folders import Folder


class RemoteRunner(Protocol):
    """Runs agents on other machines, where a start and an end take steps of their own."""

    async def place(self, session: SessionRecord) -> None:
        """Ask for a machine. `Launcher.start` follows once there is one."""

    async def release(self, session: SessionRecord) -> None:
        """Collect what an ended run has left on its machine."""


def _exited_early(session: SessionRecord) -> bool:
    """Say whether this run's agent exited before it got to work, on a first start or a resume."""
    state = session.state
    if state.exit_code is None:
        return False
    was_silent = not (state.hook_at or session.hooks_off_because)
    return state.awaits_prompt or was_silent or (state.exit_code != 0 and not state.prompted)


@dataclass(eq=False)
class Launcher:
    """Callers hold the session's lifecycle lock."""

    _home: Home
    _db: Database
    _links: Links
    _registry: SessionRegistry
    _spools: SpoolReader
    _hosts: HostRegistry
    _settings: Settings
    _environments: Environments
    programs: AgentPrograms
    _auth: bool

    def __post_init__(self) -> None:
        self._remote_runners: dict[str, RemoteRunner] = {}

    def register(self, host: str, runner: RemoteRunner) -> None:
        self._remote_runners[host] = runner

    async def check(self, session: SessionRecord) -> None:
        """Raise unless the session's agent could start now, with its whole profile."""
        await self._hosts.of(session).check(session.sandbox_profile, providers.of(session))
        if workspace := session.workspace:
            for folder in {"", workspace.subfolder}:
                self._check_model_route(session, Path(workspace.repo_path, folder))
        if not session.is_remote:
            await self.find(session)

    async def find(self, session: SessionRecord) -> Installed:
        return await self.programs.finder(providers.of(session)).find(
            self._environments.of(session)
        )

    async def launch(self, session: SessionRecord) -> None:
        """On a cluster this only asks for a node, and `start` follows when there is one."""
        await self.check(session)
        self._reserve_ports(session)
        if runner := self._remote_runners.get(session.host):
            await runner.place(session)
            return
        workspace, env = session.own_workspace, self._environments.of(session)
        if not (folder := Path(workspace.path)).is_dir():
            raise WrongState(f"The workspace {folder} is gone. Archive and restore the session.")
        program, run_folder = await self.find(session), self._home.runs / session.id
        context = providers.of(session).survey(program, env, session, run_folder)
        if session.earlier_conversation:
            transcripts = features.transcripts_of(providers.of(session))
            cwd = (folder / workspace.subfolder).resolve()
            copies = transcripts.folder_for(self._config_dir(session, transcripts), cwd)
            await takeover.copy_conversation(session, workspace.path, copies)
        note = await self._copy_conversation(session)
        await self.start(session, context)
        session.note = note or session.note

    async def _copy_conversation(self, session: SessionRecord) -> str | None:
        workspace, copies = session.own_workspace, providers.of(session).copies
        if not (session.conversation_source and copies):
            return None
        config = self._hosts.of(session).claude_config_dir(session)
        config = config or copies.config_dir(self._environments.of(session))
        cwd = Path(workspace.path, workspace.subfolder).resolve()
        target = Folder(config, session.sandboxed, copies.folder_for(cwd))
        return await conversation_copies.write(session, workspace.path, target)

    def remove_copied_conversation(self, session: SessionRecord) -> None:
        if session.copied_until and (transcripts := providers.of(session).transcripts):
            transcripts.remove_copy(self._config_dir(session, transcripts), session.id)

    def _config_dir(self, session: SessionRecord, transcripts: Transcripts) -> Path:
        """Return the folder on this machine that has the agent's transcripts."""
        own = self._hosts.of(session).claude_config_dir(session)
        return own or transcripts.config_dir(self._environments.of(session))

    async def start(self, session: SessionRecord, context: LaunchContext) -> None:
        """Start the agent, resuming the session's conversation if there is one."""
        registry, provider = self._registry, providers.of(session)
        if session.can_delegate and not context.serves_leads:
            raise WrongState(f"The Shepherd on {session.node} is too old for a lead. Upgrade it.")
        if provider.transcripts:
            session.claude_config_dir = str(self._config_dir(session, provider.transcripts))
        spec = LaunchSpec(
            session_id=session.id,
            run=session.run,
            token=new_token(),
            link_key=(link_key := new_token()),
            provider=provider.name,
            executable=context.program.path,
            args=[],
            overlay=None,
            hooks_need_token=self._auth,
            has_build_queue=session.build_queue_enabled,
            is_lead=session.can_delegate,
            steps_approved=session.queue.approved,
            env=self._environments.of(session),
            variables=self._reserve_ports(session),
            cwd=context.cwd,
            subfolder=session.own_workspace.subfolder,
            setup=session.setup,
        )
        launch = provider.launch(session, context, spec, hooks=self._settings.hooks_ingest)
        if not session.is_remote:
            session.begin_run()
        spec.run = session.run
        session.token_hash, session.link_key_hash = token_hash(spec.token), token_hash(link_key)
        session.hooks_off_because, session.note = launch.polled_because, launch.note or session.note
        launched = seen.Launched(
            at=now_ms(),
            claude_session_id=launch.conversation_id,
            with_prompt=launch.with_prompt,
            withholds_plans=session.review_plans,
            has_channel=launch.has_channel,
            by_patterns=session.definition is not None,
            awaits_history=launch.awaits_history,
        )
        registry.observe(session, launched)
        await self._db.committed()
        try:
            await self._hosts.of(session).start(session, spec)
        except OutOfReach:  # The agent may have started. Its job reports that on reconnecting.
            raise
        except ShepherdError as error:
            registry.observe(
                session, seen.ProcessEnded(at=now_ms(), how="lost", message=str(error))
            )
            raise

    async def stop(self, session: SessionRecord) -> None:
        """End the agent and store its last events. An external `claude` keeps running."""
        if not session.on_host:
            return
        # Read the status file now: polling may not have seen a move to a background job yet.
        report = self._hosts.of(session).report(session)
        if session.workspace:
            await self._hosts.of(session).stop(session)
        await self._spools.read_all(session)
        self._links.drop(session.id)
        provider = providers.of(session)
        if session.workspace and not session.has_clone and provider.hooks:
            job_id, env = report.job_id if report else None, self._environments.of(session)
            finder = self.programs.finder(provider)
            await provider.hooks.stop_jobs(finder, env, job_id, session.state.claude_session_id)
        if runner := self._remote_runners.get(session.host):
            await runner.release(session)
        last_screen = await self._hosts.of(session).clear(session)
        session.on_host = False
        state = session.state
        if state.exit_code and state.message:  # The sidecar has said why it started no agent.
            session.note = state.message
        elif _exited_early(session):
            words = " ".join([line for line in last_screen.splitlines() if line.strip()][-3:])
            output = f"Its last output was: {words}" if words else "It printed nothing."
            session.note = one_line(f"It exited with code {state.exit_code}. {output}", 400)
        self._registry.save(session)

    async def end_commands(self, session: SessionRecord) -> None:
        """End the session's services, its shell and any command that is running there."""
        if session.workspace:
            await self._hosts.of(session).workspace_commands.remove_all(session)
            session.listening, session.services = [], []

    async def end_detached(self, session: SessionRecord) -> None:
        """End what the session's runs have left running, such as a server started with `nohup`."""
        if session.workspace:
            await self._hosts.of(session).end_detached(session)

    async def reap(self, session: SessionRecord) -> None:
        """Clean up after an agent that is gone. If no exit was recorded, mark it as lost."""
        await self.stop(session)
        self._registry.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
        self._registry.announce(session)

    def _reserve_ports(self, session: SessionRecord) -> dict[str, str]:
        return ports.reserve(session, self._registry.port_holders())

    def _check_model_route(self, session: SessionRecord, repo: Path) -> None:
        if session.has_clone:  # The committed settings apply on a node too.
            who = "A sandboxed agent" if session.sandboxed else "An agent on a node"
            check = providers.of(session).check_repo
            check(self._environments.own, repo, who, has_files=not session.sandboxed)
