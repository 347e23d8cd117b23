"""Puts a session's branch and files into a workspace whose `setup` has run. Nodes use this too."""

from pathlib import Path

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.text import one_line
from shepherd.git import git, snapshots
from shepherd.git.branches import NO_HOOKS
from shepherd.git.checkouts import sparse_patterns_in
from shepherd.sandbox.profiles import Sandboxes
from shepherd.system import processes
from shepherd.warm_workspaces import rules

_CHECKOUT_TIMEOUT_S = 120


async def check_out(session: SessionRecord, sandboxes: Sandboxes) -> None:
    """A file that both `setup` and the work bring makes this fail, and the start must be cold."""
    workspace = session.own_workspace
    repo, commit = Path(workspace.repo_path), workspace.base_commit

    async def run(*args: str) -> None:
        await _git(session, sandboxes, args)

    checkout = ("checkout", "--quiet", "--no-overwrite-ignore")
    await run(*checkout, "--no-track", "-b", workspace.branch, commit)
    if workspace.changes:
        start = await snapshots.read(repo, workspace.changes, None)
        if await sparse_patterns_in(repo, start) not in (None, b"full\n"):
            raise WrongState("The changes come from a sparse checkout.")
        await run(*checkout, "--detach", workspace.changes)
        await run("symbolic-ref", "HEAD", f"refs/heads/{workspace.branch}")
        await run("read-tree", "--reset", start.index_tree)
    if session.has_clone and workspace.base_branch not in ("HEAD", commit):
        base_ref = f"refs/heads/{workspace.base_branch}"
        await run("update-ref", base_ref, workspace.forked_at or commit)


async def changed_inputs(warm: Workspace, setup: str | None, commit: str) -> list[str]:
    """List the inputs of `setup` that differ between the warm workspace and a commit."""
    diff = ("diff-tree", "-r", "-z", "--name-only", warm.base_commit, commit)
    changed = git.split_paths(await git.git(Path(warm.repo_path), *diff))
    return rules.setup_inputs(changed, setup or "")


async def _git(session: SessionRecord, sandboxes: Sandboxes, args: tuple[str, ...]) -> None:
    """Run git with no hooks, since a relative `core.hooksPath` would find those of the work."""
    if not session.sandboxed:
        await git.git(Path(session.own_workspace.path), *NO_HOOKS, *args)
        return
    # `setup` could write the clone's `.git`, so git must not run there on the host.
    argv = [*await sandboxes.snapshot_command(session), "git", *NO_HOOKS, *args]
    done = await processes.run(argv, env={}, timeout_s=_CHECKOUT_TIMEOUT_S)
    if done.code != 0:
        raise ToolFailed(f"`git {args[0]}` failed: {one_line(done.stderr, 300)}")
