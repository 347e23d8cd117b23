"""Prepares one warm workspace at its final path, hands it to a session, or removes it."""

import asyncio
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line, plain_output
from shepherd.domain.tokens import redact
from shepherd.git import git, snapshots, worktree_include
from shepherd.git.branches import NO_HOOKS
from shepherd.git.checkouts import sparse_patterns_in
from shepherd.hosts.environments import Environments
from shepherd.providers import registry as providers
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.repo_commands import RepoCommands
from shepherd.sessions.work.scratch import Scratch
from shepherd.system import processes
from shepherd.system.waiting import run_to_completion
from shepherd.warm_workspaces import rules
from shepherd.workspaces import clones, worktrees
from shepherd.workspaces.manager import Workspaces

log = logging.getLogger(__name__)

_SETUP_TIMEOUT_S = 1_800
_CHECKOUT_TIMEOUT_S = 120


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
        ran = await self._scratch.run(record, argv, _SETUP_TIMEOUT_S, as_ci=False)
        if ran.code != 0:
            outcome = "timed out" if ran.code is None else f"failed with exit code {ran.code}"
            lines = plain_output(redact(ran.output, self._operator_token)).splitlines()
            last = one_line(" ".join(lines[-3:]), 300) or "nothing"
            raise ToolFailed(f"`setup` {outcome}. Its last output was: {last}")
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
            # A file that both `setup` and the work bring makes this fail, and the start is cold.
            checkout = ("checkout", "--quiet", "--no-overwrite-ignore")
            await self._git(session, *checkout, "--no-track", "-b", workspace.branch, commit)
            if workspace.changes:
                start = await snapshots.read(repo, workspace.changes, None)
                if await sparse_patterns_in(repo, start) not in (None, b"full\n"):
                    raise WrongState("The changes come from a sparse checkout.")
                await self._git(session, *checkout, "--detach", workspace.changes)
                await self._git(session, "symbolic-ref", "HEAD", f"refs/heads/{workspace.branch}")
                await self._git(session, "read-tree", "--reset", start.index_tree)
            if not session.sandboxed:
                await worktrees.run_post_checkout_hook(workspace)
            elif workspace.base_branch not in ("HEAD", commit):
                base_ref = f"refs/heads/{workspace.base_branch}"
                await self._git(session, "update-ref", base_ref, workspace.forked_at or commit)
        if not await changed_inputs(record, files):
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

    async def _git(self, session: SessionRecord, *args: str) -> None:
        """Run git with no hooks, since a relative `core.hooksPath` would find those of the work."""
        if not session.sandboxed:
            await git.git(Path(session.own_workspace.path), *NO_HOOKS, *args)
            return
        # `setup` could write the clone's `.git`, so git must not run there on the host.
        argv = [*await self._sandboxes.snapshot_command(session), "git", *NO_HOOKS, *args]
        done = await processes.run(argv, env={}, timeout_s=_CHECKOUT_TIMEOUT_S)
        if done.code != 0:
            raise ToolFailed(f"`git {args[0]}` failed: {one_line(done.stderr, 300)}")


async def changed_inputs(record: SessionRecord, commit: str) -> list[str]:
    """List the inputs of `setup` that differ between the warm workspace and a commit."""
    warm = record.own_workspace
    diff = ("diff-tree", "-r", "-z", "--name-only", warm.base_commit, commit)
    changed = git.split_paths(await git.git(Path(warm.repo_path), *diff))
    return rules.setup_inputs(changed, record.setup or "")


async def included_versions(repo: Path) -> dict[str, int]:
    """Return the time of the last change to each file that `.worktreeinclude` lists."""
    paths, stored = await worktree_include.listed_files(repo), worktree_include.path_to_store
    return await asyncio.to_thread(
        lambda: {stored(path): os.lstat(repo / path).st_ctime_ns for path in paths}
    )
