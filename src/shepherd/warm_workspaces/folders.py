"""Prepares one warm workspace at its final path, hands it to a session, or removes it."""

import asyncio
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.git import worktree_include
from shepherd.hosts.environments import Environments
from shepherd.providers import registry as providers
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.repo_commands import RepoCommands
from shepherd.sessions.work.scratch import Scratch
from shepherd.system.waiting import run_to_completion
from shepherd.warm_workspaces import checking_out, rules
from shepherd.workspaces import clones, worktrees
from shepherd.workspaces.manager import Workspaces

log = logging.getLogger(__name__)


@dataclass(eq=False)
class WarmFolders:
    _workspaces: Workspaces
    _sandboxes: Sandboxes
    _environments: Environments
    _scratch: Scratch
    _repo_commands: RepoCommands
    _operator_token: str | None

    async def prepare(self, record: SessionRecord) -> None:
        await self._sandboxes.check(record.sandbox_profile, providers.of(record))
        self._scratch.make_run_folder(record)
        await run_to_completion(self._workspaces.create_scratch(record, record))
        argv = ["/bin/sh", "-c", record.setup or ""]
        ran = await self._scratch.run(record, argv, rules.SETUP_TIMEOUT_S, as_ci=False)
        if ran.code != 0:
            raise ToolFailed(rules.setup_failure(ran.code, ran.output, self._operator_token))
        await self._scratch.remove_run_folder(record.id)  # The session's runs count from 1.

    async def hand_over(self, record: SessionRecord, session: SessionRecord) -> None:
        """Give the folder the session's branch and files, and skip `setup` if it still holds."""
        warm, workspace = record.own_workspace, session.own_workspace
        repo, commit = Path(workspace.repo_path), workspace.base_commit
        files = workspace.changes or commit
        workspace.included = warm.included
        workspace.borrowed_objects = warm.borrowed_objects
        workspace.moved_objects = warm.moved_objects
        with self._environments.for_git(session.environment):
            if session.existing_work:
                await clones.pin(repo, session.id, files)
            if session.sandboxed:
                await clones.make_branch(workspace)
                await self._workspaces.offer(record, files)
            await checking_out.check_out(session, self._sandboxes)
            if not session.sandboxed:
                await worktrees.run_post_checkout_hook(workspace)
        if not await checking_out.changed_inputs(warm, record.setup, files):
            session.setup, session.done_setup = None, session.setup

    async def remove(self, record: SessionRecord) -> None:
        """End what runs there, run the teardown, and delete the folder. It can be repeated."""
        await self._scratch.remove_run_folder(record.id)
        self._scratch.make_run_folder(record)
        is_there = Path(record.own_workspace.path).is_dir()
        if is_there and (problem := await self._repo_commands.tear_down(record)):
            log.warning("Removing the warm workspace %s: %s", record.own_workspace.path, problem)
        worktree = None if record.sandboxed else Path(record.own_workspace.path).name
        await self._scratch.remove(record.id, worktree)


async def included_versions(repo: Path) -> dict[str, int]:
    """Return the time of the last change to each file that `.worktreeinclude` lists."""
    paths, stored = await worktree_include.listed_files(repo), worktree_include.path_to_store
    return await asyncio.to_thread(
        lambda: {stored(path): os.lstat(repo / path).st_ctime_ns for path in paths}
    )
