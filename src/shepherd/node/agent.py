"""One run of a session on this node, implemented as a `LocalHost` with its own state folder."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import ToolFailed
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.names import slug
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.state import AgentState
from shepherd.git import git, snapshots
from shepherd.git.clone_settings import CloneSettings
from shepherd.home import Home
from shepherd.hosts.local import LocalHost
from shepherd.node.cache import Cache
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.programs import Installed
from shepherd.providers.protocol import LaunchContext
from shepherd.sandbox.options import SandboxOptions
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system.files import remove_tree, write_private
from shepherd.system.folders import Folder
from shepherd.warm_workspaces import checking_out
from shepherd.workspaces.clones import Clones


class _Saved(msgspec.Struct):
    """What a later job needs to recover the run if this job dies."""

    session: SessionRecord
    options: SandboxOptions
    spare: str | None = None  # The folder that has its files and private home, if it began warm.


class Agent:
    def __init__(self, folder: Path, saved: _Saved, env: Mapping[str, str]) -> None:
        self.folder, self.session, self._options = folder, saved.session, saved.options
        self._saved, self._spare = saved, Path(saved.spare) if saved.spare else None
        self.workspace: Workspace = self.session.own_workspace
        cwd = Path(self.workspace.path, self.workspace.subfolder)
        self._support = features.nodes_of(providers.of(self.session))
        self._project = self._support.conversation_folder(cwd)
        # The folder may have been renamed since the path was saved.
        self.workspace.path = str((self._spare or folder) / "work" / Path(self.workspace.path).name)
        self.cache, self.home = Cache(Path(self.workspace.repo_path)), Home(folder / "state")
        self.run_folder = RunFolder(self.home.runs / self.session.id)
        self._use({**env, **self._support.variables_for(folder / "user")})
        self._have = [self.workspace.base_commit]

    @classmethod
    def load(cls, folder: Path, env: Mapping[str, str]) -> "Agent | None":
        try:
            saved = msgspec.json.decode((folder / "agent.json").read_bytes(), type=_Saved)
        except FileNotFoundError:
            return None
        return cls(folder, saved, env)

    @classmethod
    async def make(
        cls,
        folder: Path,
        session_and_run: tuple[str, int],
        cache: Cache,
        order: wire.MakeWorkspace,
        env: Mapping[str, str],
        *,
        is_spare: bool = False,
    ) -> "Agent":
        """Create a fresh clone. No agent has run in this folder yet."""
        agent = cls._new(folder, session_and_run, cache, order, env, folder if is_spare else None)
        workspace, included = agent.workspace, agent.workspace.included
        settings = order.settings or CloneSettings(ignore_rules=order.ignore_rules)
        await Clones(agent.home, agent._sandboxes).make(
            workspace, agent.session.id, order.at, Path(workspace.path), settings
        )
        workspace.included = included
        for key, value in order.identity.items():
            await git.git(Path(workspace.path), "config", f"user.{key}", value)
        agent._save()
        return agent

    async def hand_over(
        self,
        folder: Path,
        session_and_run: tuple[str, int],
        cache: Cache,
        order: wire.MakeWorkspace,
        env: Mapping[str, str],
    ) -> "Agent":
        """Return the agent of a run that has this spare's files, with its own work checked out."""
        agent = self._new(folder, session_and_run, cache, order, env, self.folder)
        agent.workspace.borrowed_objects = self.workspace.borrowed_objects
        agent.workspace.moved_objects = self.workspace.moved_objects
        await checking_out.check_out(agent.session, agent._sandboxes)
        agent._save()
        return agent

    @classmethod
    def _new(
        cls,
        folder: Path,
        session_and_run: tuple[str, int],
        cache: Cache,
        order: wire.MakeWorkspace,
        env: Mapping[str, str],
        spare: Path | None,
    ) -> "Agent":
        (folder / "agent.json").unlink(missing_ok=True)
        for name in ("work", "state", "user"):
            remove_tree(folder / name)
        workspace = order.workspace
        workspace.repo_path, workspace.path = (
            str(cache.path),
            str((spare or folder) / "work" / slug(order.name)),
        )
        session = SessionRecord(
            id=session_and_run[0],
            name=order.name,
            run=session_and_run[1],
            state=AgentState(request_prefix=""),
            created_at=0,
            updated_at=0,
            sandbox_profile=order.profile,
            agent_provider=order.provider,
            host="nomad",
            workspace=workspace,
        )
        agent = cls(folder, _Saved(session, order.options, str(spare) if spare else None), env)
        agent.home.create()
        (folder / "user").mkdir()
        return agent

    def _save(self) -> None:
        write_private(self.folder / "agent.json", msgspec.json.encode(self._saved))

    def allow(self, hosts: list[str]) -> None:
        """Store a spare's allowlist, which the job that runs its teardown needs too."""
        self.session.allowed_hosts = hosts
        self._save()

    @property
    def config(self) -> Folder:
        if self.session.sandboxed:
            return Folder(self._sandboxes.config_dir(self.session), sandboxed=True)
        return Folder(self.folder / "user")

    def transcripts(self) -> dict[str, int]:
        return self._support.conversation_sizes(self.config, self._project, wire.MAX_TRANSCRIPTS)

    def path_in(self, area: wire.Area, name: str) -> Path:
        roots = {
            "work": Path(self.workspace.path),
            "user": self.folder / "user",
            "transcripts": self.config.path / self._project,
            "included": self.folder / "included",
            "images": self.run_folder.images,
        }
        path = roots[area] / name
        # The repo may contain symlinks that point outside it.
        if not path.resolve().is_relative_to(roots[area].resolve()):
            raise ToolFailed(f"{name} would lie outside the session's folder. Take it out.")
        return path

    def read(self, area: wire.Area, name: str, offset: int) -> bytes:
        spool = self.run_folder.spool(self.session.run)
        with (
            spool.open("rb")
            if area == "spool"
            else self.config.open(f"{self._project}/{name}") as file
        ):
            return os.pread(file.fileno(), wire.CHUNK_BYTES, offset)

    async def survey(self, program: Installed, order: wire.Survey) -> LaunchContext:
        self._use(self._env | order.env)
        await self.host.check(self.session.sandbox_profile, provider := providers.of(self.session))
        if self.session.sandboxed:
            await self._sandboxes.check_wrapper(Path(program.path))
        else:
            trusted = self.workspace.path if order.trusted else None
            self._support.set_up(self._env, self.folder / "user", trusted)
        return provider.survey(program, self._env, self.session, self.run_folder.path)

    async def start(self, order: wire.Start, ingress_url: str) -> None:
        spec = msgspec.convert(order.spec, LaunchSpec)
        spec.env, spec.ingress_url = dict(self._env), ingress_url
        self.session.allowed_hosts = order.allowed_hosts
        await self.host.start(self.session, spec)

    @property
    def env(self) -> dict[str, str]:
        return dict(self._env)

    async def is_gone(self) -> bool:
        if self.run_folder.sidecar_is_alive():
            return False
        return (await self.host.poll([self.session], ()))[self.session.id].gone

    async def snapshot(self, order: wire.TakeSnapshot, pack: Path) -> wire.Packed:
        sandbox = (
            await self._sandboxes.snapshot_command(self.session) if self.session.sandboxed else []
        )
        report = await snapshots.take_in_sandbox(self.workspace, order.purpose, sandbox, self._have)
        self._have[1:] = report.new_commits([])
        new = report.new_commits(order.have)
        return wire.Packed(report, await self.cache.pack(new, order.have, pack) if new else 0)

    async def stop(self) -> wire.Stopped:
        """Stop the agent. This is idempotent, and keeps the spool until the folder is removed."""
        spool, kept = self.run_folder.spool(self.session.run), self.folder / "spool"
        await self.host.stop(self.session)
        await self.host.workspace_commands.remove_all(self.session)
        if spool.exists():
            shutil.move(spool, kept)
        await self.host.clear(self.session)
        await self.host.end_detached(self.session)
        if kept.exists():
            shutil.move(kept, spool)
        screen = (await self.host.screen_text(self.session))["text"]
        size = spool.stat().st_size if spool.exists() else 0
        return wire.Stopped(screen, size, self.transcripts(), has_workspace=True)

    def _use(self, env: dict[str, str]) -> None:
        self._env = env
        private = self._spare / "sandbox" if self._spare else None
        self._sandboxes = Sandboxes(self.home, self._options, env, private_folder=private)
        self.host = LocalHost(self.home, self._sandboxes)
