"""Creates a trusted session's linked worktree, moves it to the trash and restores it.

Each step can be repeated after a crash. The files are always in the workspace or in the trash.
"""

import asyncio
import os
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.names import BRANCH_PREFIX, first_free, slug
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.domain.text import one_line
from shepherd.git import git, hooks, snapshots, worktree_include
from shepherd.git.checkouts import Checkout, sparse_patterns_in
from shepherd.home import Home
from shepherd.system.files import remove_tree
from shepherd.workspaces.protocol import snapshot_ref


class Worktrees:
    def __init__(self, home: Home) -> None:
        self._home = home
        # git's own locks fail instead of waiting.
        self._repo_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def create(self, workspace: Workspace, session_id: str) -> None:
        repo = Path(workspace.repo_path)
        if await git.ask(repo, "config", "--type=bool", "core.ignoreStat") == "true":
            raise WrongState(
                f"{repo} has `core.ignoreStat` on, so git would not notice the agent's edits. "
                "Run `git config core.ignoreStat false` there, or choose the profile `standard`."
            )
        async with self._repo_locks[workspace.repo_path]:
            await _add(workspace, "--no-track", "-b", workspace.branch, at=workspace.base_commit)
        checkout = Checkout(Path(workspace.path))
        if workspace.changes:
            start = await snapshots.read(repo, workspace.changes, None)
            await checkout.set_sparse_patterns(await sparse_patterns_in(repo, start))
            await checkout.set_index(start)
            await checkout.write_files(start, checkout.folder)
            await git.attempt(checkout.folder, "update-index", "-q", "--refresh")
        else:
            await checkout.check_out("HEAD")
        await run_post_checkout_hook(workspace)
        workspace.included = await worktree_include.copy_in(repo, Path(workspace.path))

    async def discard(self, workspace: Workspace, session_id: str) -> None:
        repo = Path(workspace.repo_path)
        await asyncio.to_thread(shutil.rmtree, workspace.path, ignore_errors=True)
        async with self._repo_locks[workspace.repo_path]:
            await unregister(repo, Path(workspace.path))
            ref = f"refs/heads/{workspace.branch}"
            await git.attempt(repo, "update-ref", "-d", ref, workspace.base_commit)

    async def rename_branch(self, workspace: Workspace, name: str) -> None:
        """Rename the branch to match the session, unless it is gone or has been pushed."""
        repo, old = Path(workspace.repo_path), workspace.branch
        async with self._repo_locks[workspace.repo_path]:
            if not await git.commit_of(repo, f"refs/heads/{old}"):
                return
            pushed = await git.git(repo, "for-each-ref", "--count=1", f"refs/remotes/*/{old}")
            if pushed or await git.ask(repo, "config", f"branch.{old}.remote"):
                return
            new = free_branch(name, set(await git.branches(repo)) - {old})
            await git.git(repo, "branch", "--move", old, new)
            workspace.branch = new

    async def create_scratch(
        self, workspace: Workspace, session_id: str, sparse_patterns: bytes
    ) -> None:
        async with self._repo_locks[workspace.repo_path]:
            await _add(workspace, "--detach", at=workspace.base_commit)
        checkout = Checkout(Path(workspace.path))
        await checkout.set_sparse_patterns(sparse_patterns)
        await checkout.check_out("HEAD")
        repo = Path(workspace.repo_path)
        workspace.included = await worktree_include.copy_in(repo, checkout.folder)

    async def forget(self, repo: Path, folder: Path) -> None:
        async with self._repo_locks[str(repo)]:
            await unregister(repo, folder)

    async def snapshot(self, session: SessionRecord, purpose: snapshots.Purpose) -> Snapshot:
        workspace = session.own_workspace
        if not Path(workspace.path, ".git").exists():  # git would find some repo above it.
            raise ToolFailed(f"{workspace.path} is no longer a worktree. Archive the session.")
        report, repo = await snapshots.take(workspace, purpose), Path(workspace.repo_path)
        return await snapshots.keep(repo, report, snapshot_ref(session), session.snapshot, purpose)

    async def offer(self, session: SessionRecord, commit: str) -> None:
        """A worktree has all commits of the main repo already."""

    async def move_to_trash(self, workspace: Workspace, session_id: str) -> None:
        folder, trash = Path(workspace.path), self._home.work_of(workspace.path).trash / session_id
        if folder.is_dir() and not any((trash / name).exists() for name in ("files", "unpacking")):
            trash.mkdir(exist_ok=True)
            folder.rename(trash / "files")
        elif folder.is_dir():  # What an unfinished `restore` left.
            (folder / ".git").unlink(missing_ok=True)
            folder.rmdir()
        repo, link = Path(workspace.repo_path), trash / "files" / ".git"
        if git.is_gone(repo):  # The rest is done when the repo is back.
            return
        if link.is_file() and (modules := await admin_folder(repo, link) / "modules").is_dir():
            await asyncio.to_thread(shutil.move, modules, trash / "modules")
        await self.forget(repo, folder)
        if link.is_file():  # Removed last, because this file marks the move as unfinished.
            link.unlink()

    async def restore(
        self, workspace: Workspace, session_id: str, snapshot: Snapshot | None
    ) -> bool:
        repo, checkout = Path(workspace.repo_path), Checkout(Path(workspace.path))
        trash = self._home.work_of(workspace.path).trash / session_id
        await self.move_to_trash(workspace, session_id)
        snapshot = snapshot or await _last_commit(workspace)
        from_trash = (trash / "files").is_dir()
        if not from_trash:
            await asyncio.to_thread(remove_tree, trash / "unpacking")
            (trash / "unpacking").mkdir(parents=True)
        async with self._repo_locks[workspace.repo_path]:
            await self._register(workspace, snapshot)
        await checkout.set_sparse_patterns(await sparse_patterns_in(repo, snapshot))
        await checkout.set_index(snapshot)
        if not from_trash:
            await checkout.write_files(snapshot, trash / "unpacking")
            workspace.included = await worktree_include.copy_in(repo, trash / "unpacking")
            (trash / "unpacking").rename(trash / "files")
        if (trash / "modules").is_dir():
            admin = await admin_folder(repo, checkout.folder / ".git")
            await asyncio.to_thread(shutil.move, trash / "modules", admin / "modules")
        (checkout.folder / ".git").replace(trash / "files" / ".git")
        (trash / "files").replace(checkout.folder)
        trash.rmdir()
        return from_trash

    async def _register(self, workspace: Workspace, snapshot: Snapshot) -> None:
        """Add an empty worktree at the snapshot's HEAD, on its branch if that is still there.

        If the session's own branch has moved or is checked out elsewhere, a new branch replaces it.
        For any other branch HEAD is left detached, so that its commits are not mistaken for the
        session's.
        """
        repo, branch = Path(workspace.repo_path), snapshot.head_branch
        if branch and await git.commit_of(repo, f"refs/heads/{branch}") == snapshot.head:
            with suppress(ToolFailed):
                return await _add(workspace, at=branch)
        if branch != workspace.branch:
            return await _add(workspace, "--detach", at=snapshot.head)
        workspace.branch = first_free(workspace.branch, set(await git.branches(repo)).__contains__)
        return await _add(workspace, "-b", workspace.branch, at=snapshot.head)


async def unregister(repo: Path, folder: Path) -> None:
    """Forget this one worktree. `git worktree prune` could forget the user's own too."""
    await git.attempt(repo, "worktree", "remove", "--force", "--force", str(folder))


def free_branch(name: str, taken: set[str]) -> str:
    folded = {branch.casefold() for branch in taken}  # Some file systems ignore case.
    # A ref is a file, so git cannot have both a branch `a` and a branch `a/b`.
    folders = {str(folder) for branch in folded for folder in PurePosixPath(branch).parents}
    prefix = BRANCH_PREFIX
    if prefix.removesuffix("/") in folded:
        prefix = prefix.replace("/", "-")
    unusable = folded | folders
    return first_free(prefix + slug(name), lambda branch: branch.casefold() in unusable)


async def admin_folder(repo: Path, dot_git: Path) -> Path:
    """Find where the repo keeps the HEAD, index and submodules of the worktree with this `.git`."""
    # Only the last part of the stored path is still right after the repo has moved.
    name = Path(os.fsdecode(dot_git.read_bytes()).strip()).name
    return await git.common_dir(repo) / "worktrees" / name


async def _add(workspace: Workspace, *options: str, at: str) -> None:
    """Add a worktree that has no files yet."""
    repo, folder = Path(workspace.repo_path), Path(workspace.path)
    await git.git(repo, "worktree", "add", "--quiet", "--no-checkout", *options, str(folder), at)
    # git-crypt looks for its keys in each worktree's own git folder. They are copied and not
    # linked, because `git-crypt lock` deletes them.
    keys = repo / await git.git(repo, "rev-parse", "--git-path", "git-crypt")
    if keys.is_dir():
        shutil.copytree(keys, await admin_folder(repo, folder / ".git") / "git-crypt")


async def run_post_checkout_hook(workspace: Workspace) -> None:
    """Run the hook that `git worktree add` runs when it checks out the files itself."""
    hook, commit = ("hook", "run", "--ignore-missing", "post-checkout"), workspace.base_commit
    env = {}
    if workspace.forked_at:  # A relative `core.hooksPath` would find the hooks of that other work.
        own = await hooks.installed(Path(workspace.repo_path))
        env = git.config_variables({"core.hooksPath": str(own.folder)})
    arguments = ("--", "0" * len(commit), commit, "1")
    done = await git.attempt(Path(workspace.path), *hook, *arguments, env=env)
    if done.code != 0:
        raise ToolFailed(
            f"The git hook `post-checkout` of {workspace.repo_path} failed in the new worktree, as "
            "it would after `git worktree add`. Fix the hook and retry. It says: "
            f"{one_line(done.stderr, 600) or 'nothing'}"
        )


async def _last_commit(workspace: Workspace) -> Snapshot:
    repo = Path(workspace.repo_path)
    head = await git.commit_of(repo, f"refs/heads/{workspace.branch}")
    if head is None:
        raise ToolFailed(
            f"There is no snapshot, and {repo} has no branch {workspace.branch} to restore from. "
            "Make that branch again, or start a new session."
        )
    return snapshots.of_commit(head, workspace.branch)
