"""Puts a checkpoint's files, index and commits back into a workspace."""

import asyncio
import fcntl
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from shepherd.domain.checkpoints import Checkpoint
from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import counted, listing, one_line
from shepherd.git import checkpoint_refs, git, publishing, rewind_script, worktree_include
from shepherd.home import Home
from shepherd.hosts.environments import Environments
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.system import processes
from shepherd.system.files import is_locked, write_private
from shepherd.workspaces import clones
from shepherd.workspaces.manager import Workspaces

# A sandbox does not have Shepherd's files, so the script is passed as text.
_SOURCE = Path(rewind_script.__file__).read_text("utf-8")
_CHECK_EVERY_S = 0.05


class Untouched(ToolFailed):
    """The files could not be changed, and none has been."""


@dataclass(eq=False)
class CheckpointFiles:
    """No agent may be working meanwhile, and a checkpoint must already hold the present files."""

    _home: Home
    _workspaces: Workspaces
    _work: Work
    _sandboxes: Sandboxes
    _environments: Environments

    async def wait_for_earlier_script(self, session: SessionRecord) -> None:
        """A script outlives a server that is killed."""
        while is_locked(self._order_file(session)):
            await asyncio.sleep(_CHECK_EVERY_S)

    async def restore(
        self, session: SessionRecord, present: Snapshot, checkpoint: Checkpoint
    ) -> list[str]:
        """Return what the user should know about the result."""
        target = checkpoint.snapshot
        assert target is not None
        branch = await branch_for(session, present, checkpoint)
        if session.is_remote:  # Each run there starts from the session's snapshot.
            start = replace(target, head_branch=branch, refs=present.refs or target.refs)
            await self._work.replace_snapshot(session, start)
            return []
        async with self._workspaces.in_use[session.id]:
            with self._environments.for_git(session.environment):
                set_aside = await self._run_script(session, present, target, branch)
        files = counted(set_aside, "ignored file")
        note = f"The folder {rewind_script.ASIDE} now has {files} that could not stay in place."
        return [note] if set_aside else []

    async def differences(self, session: SessionRecord, target: Snapshot) -> list[str]:
        """Take a snapshot of the result, and say where it falls short of the target."""
        if session.is_remote:
            return []
        try:
            result, notes = await self._work.snapshot(session), []
            start = [session.own_workspace.base_commit]
            missing = await publishing.missing_lfs_content(repo_of(session), target.commit, start)
        except ToolFailed as error:
            return [f"The result could not be checked. {error}"]
        if result.tree != target.tree:
            notes.append("Some files differ from the checkpoint's. Look at the diff.")
        if missing:
            notes.append(
                f"Your repo lacks the Git LFS content of a version of {listing(missing)}, so only "
                "its pointer is back. Try `git lfs fetch`, or have the agent write the file again."
            )
        if not (result.complete and target.complete):
            notes.append("Submodules and nested repos are as they were.")
        return notes

    async def _run_script(
        self, session: SessionRecord, present: Snapshot, target: Snapshot, branch: str | None
    ) -> int:
        workspace, repo = session.own_workspace, repo_of(session)
        if branch and not session.sandboxed and branch != present.head_branch:
            tip = await git.commit_of(repo, f"refs/heads/{branch}")  # No snapshot may hold it.
            await checkpoint_refs.pin(repo, session.id, [tip] if tip else [])
        target = await clones.as_in_clone(repo, target)
        order = {
            "present": present.original or present.commit,
            "target": target.commit,
            "index_tree": target.index_tree,
            "head": target.head,
            "branch": branch,
            "keep": list(map(worktree_include.path_from_stored, workspace.included)),
        }
        sandbox = await self._sandboxes.snapshot_command(session) if session.sandboxed else []
        write_private(path := self._order_file(session), json.dumps(order).encode())
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # The script inherits the lock with its input.
            done = await processes.run(
                [*sandbox, os.path.realpath(sys.executable), "-I", "-S", "-c", _SOURCE],
                env=git.environment(),
                cwd=None if sandbox else Path(workspace.path),
                stdin=file,
                timeout_s=git.TIMEOUT_S,
            )
        path.unlink()
        if done.code != 0:
            error = Untouched if done.code == rewind_script.UNTOUCHED else ToolFailed
            raise error(f"The files could not go back: {one_line(done.stderr, 500).rstrip('.')}.")
        count = done.stdout.strip()[:9]
        return int(count) if count.isdigit() else 0

    def _order_file(self, session: SessionRecord) -> Path:
        folder = self._home.runs / session.id
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder / "rewind.json"


async def branch_for(
    session: SessionRecord, present: Snapshot, checkpoint: Checkpoint
) -> str | None:
    """Choose the branch to check out at the checkpoint's commit, or None to detach HEAD.

    A worktree shares its branches with the user, so it moves none but the session's own.
    """
    workspace, target = session.own_workspace, checkpoint.snapshot
    assert target is not None
    is_own = target.head_branch in (checkpoint.own_branch, workspace.branch)
    branch = workspace.branch if is_own else target.head_branch
    if branch is None or session.has_clone:
        return branch
    repo, ref = repo_of(session), f"refs/heads/{branch}"
    is_in_place = await git.commit_of(repo, ref) == target.head
    if branch == present.head_branch:
        return branch if is_own or is_in_place else None
    elsewhere = await git.git(repo, "for-each-ref", "--format=%(worktreepath)", ref)
    if is_own and elsewhere:
        raise WrongState(f"{branch} is checked out in {elsewhere}. Switch that to another branch.")
    return branch if is_own or (is_in_place and not elsewhere) else None
