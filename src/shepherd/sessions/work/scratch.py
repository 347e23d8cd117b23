"""Scratch checkouts, in which a command runs on a session's work under that session's profile."""

import asyncio
import os
import subprocess
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.launch import LaunchSpec
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.state import AgentState
from shepherd.domain.tokens import new_token
from shepherd.domain.workspace_commands import PORT_VARIABLE
from shepherd.git import snapshots
from shepherd.home import Home
from shepherd.hosts.environments import Environments
from shepherd.providers import registry as providers
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.requests.network import Network
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system import process_marks, process_tree, processes
from shepherd.system.files import remove_tree
from shepherd.system.waiting import run_to_completion
from shepherd.workspaces.manager import Workspaces

PREFIX = "scratch-"
MARK = "SHEPHERD_SCRATCH"  # In the environment of all that runs there, so that it can be found.
_KEPT_BYTES = 256 * 1024
_NICENESS = 5


class CommandResult(NamedTuple):
    code: int | None  # None if the command timed out.
    output: bytes  # The tail of standard output and standard error.


def _end_all(run_folder: Path, leader: int | None) -> None:
    process_tree.end_marked(MARK, run_folder.name, leader)
    process_tree.end_descendants(process_marks.mark_of(run_folder), 0)


@dataclass(eq=False)
class Scratch:
    _home: Home
    _workspaces: Workspaces
    _sandboxes: Sandboxes
    _environments: Environments
    _network: Network

    def __post_init__(self) -> None:
        self._owners: dict[str, str] = {}  # The session that each scratch checkout is for.

    @asynccontextmanager
    async def checkout(
        self, session: SessionRecord, commit: str, name: str | None = None
    ) -> AsyncIterator[SessionRecord]:
        """Yield a temporary session record whose workspace is a new checkout of the commit.

        The same ``name`` gives the same path, so only one caller at a time may use it.
        """
        await self._sandboxes.check(session.sandbox_profile, providers.of(session))
        original = session.own_workspace
        scratch = SessionRecord(
            id=f"{PREFIX}{name or uuid.uuid4()}",
            name=Path(original.repo_path).name,
            state=AgentState(request_prefix=""),
            created_at=0,
            updated_at=0,
            sandbox_profile=session.sandbox_profile,
            agent_provider=session.agent_provider,
            model=session.model,
            definition=session.definition,
            allowed_hosts=session.allowed_hosts,
            environment=session.environment,
        )
        work = self._home.work
        clone = work.sandboxes / scratch.id / "work"
        scratch.workspace = Workspace(
            repo_path=original.repo_path,
            base_branch=original.base_branch,
            base_commit=commit,
            branch=original.base_branch,
            path=str(clone if session.sandboxed else work.workspaces / scratch.id),
        )
        self._owners[scratch.id] = session.id
        try:
            if name:  # The removal after its last use may have failed.
                await run_to_completion(self._clear_path(scratch))
            self.make_run_folder(scratch)
            # git keeps running after a cancel, and would write into the folder being removed.
            await run_to_completion(self._workspaces.create_scratch(scratch, session))
            yield scratch
        finally:
            del self._owners[scratch.id]
            await run_to_completion(self.remove(scratch.id))

    async def _clear_path(self, scratch: SessionRecord) -> None:
        await self.remove_run_folder(scratch.id)
        self.make_run_folder(scratch)
        await self.remove(scratch.id)

    def make_run_folder(self, scratch: SessionRecord) -> None:
        (self._home.runs / scratch.id).mkdir(mode=0o700)
        (self._home.runs / scratch.id / "repo").symlink_to(scratch.own_workspace.repo_path)

    def shared_folder(self, scratch: SessionRecord) -> Path:
        """Return a folder that commands in the checkout can read, in a sandbox too."""
        folder = RunFolder(self._home.runs / scratch.id).images
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    async def remove_run_folder(self, scratch_id: str) -> None:
        """End whatever was started from the folder, and remove it."""
        await asyncio.to_thread(_end_all, self._home.runs / scratch_id, None)
        await asyncio.to_thread(remove_tree, self._home.runs / scratch_id)

    async def run(
        self,
        scratch: SessionRecord,
        argv: list[str],
        timeout_s: float,
        stdin: str | None = None,
        *,
        as_ci: bool = True,
        nice: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> CommandResult:
        """Run a command to its end. Nothing that it started is left, however this ends."""
        folder = RunFolder(self._home.runs / scratch.id)
        scratch.run += 1
        spec = LaunchSpec(
            session_id=scratch.id,
            run=scratch.run,
            token=new_token(),
            executable=argv[0],
            args=argv[1:],
            overlay=None,
            hooks_need_token=False,
            env=self._environments.of(scratch),
            cwd=scratch.own_workspace.path,
            stdin=stdin,
            variables={PORT_VARIABLE: str(scratch.port)} if scratch.port else {},
        )
        spec.variables |= variables or {}
        if scratch.sandboxed:  # A sidecar serves its proxies, as it does for the agent.
            await self._sandboxes.confine(scratch, spec)
        spec.env |= {MARK: scratch.id} | ({"CI": "true"} if as_ci else {})
        folder.write_spec(spec)
        loop, output = asyncio.get_running_loop(), bytearray()
        process = subprocess.Popen(
            folder.sidecar_argv(),
            env=self._environments.own | {MARK: scratch.id},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        if nice:  # The command inherits this, since the sidecar takes far longer to start it.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
        assert process.stdout is not None
        pipe = process.stdout.fileno()
        os.set_blocking(pipe, False)

        def read() -> None:
            with suppress(BlockingIOError):
                if not (data := os.read(pipe, 2**20)):
                    loop.remove_reader(pipe)
                output.extend(data)
                del output[:-_KEPT_BYTES]

        loop.add_reader(pipe, read)
        code = None
        try:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(processes.in_thread(process.wait), timeout_s)
        finally:
            await processes.in_thread(lambda: _end_all(folder.path, process.pid))
            read()
            loop.remove_reader(pipe)
            process.stdout.close()
            for cgroup in spec.sandbox.cgroups if spec.sandbox else ():
                with suppress(OSError):
                    Path(cgroup).rmdir()
        if code != 0 and scratch.id in self._owners:
            self._network.ask_about_refusals(self._owners[scratch.id], folder.spool(scratch.run))
        return CommandResult(code, bytes(output))

    async def import_tree(self, scratch: SessionRecord, tree: str) -> None:
        """Make a tree that a command wrote in the checkout available in the main repo."""
        if scratch.sandboxed:
            sandbox = await self._sandboxes.snapshot_command(scratch)
            await snapshots.import_tree(scratch.own_workspace, sandbox, tree)

    async def clear_leftovers(self) -> None:
        """End and remove what a server that crashed has left."""
        for folder in self._home.runs.glob(f"{PREFIX}*"):
            await asyncio.to_thread(_end_all, folder, None)
            await self.remove(folder.name)

    async def remove(self, scratch_id: str, worktree_name: str | None = None) -> None:
        run_folder = self._home.runs / scratch_id
        for work in self._home.work_folders:
            worktree = work.workspaces / (worktree_name or scratch_id)
            sandbox = work.sandboxes / scratch_id
            if sandbox.exists():
                await self._sandboxes.kill_orphans()
            for folder in (worktree, sandbox):
                await asyncio.to_thread(remove_tree, folder)
            if (run_folder / "repo").is_dir():
                repo = (run_folder / "repo").readlink()
                await self._workspaces.forget_scratch(repo, worktree, scratch_id)
        await asyncio.to_thread(remove_tree, run_folder)
