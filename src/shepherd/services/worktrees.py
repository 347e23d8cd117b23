"""A trusted session's linked worktree: made, put away in the trash, and brought back.

Each step can be repeated after a crash, and at no moment are the files in neither place.
"""

import asyncio
import shutil
from collections import defaultdict
from pathlib import Path

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.names import BRANCH_PREFIX, first_free, slug
from shepherd.domain.session import Snapshot, Workspace
from shepherd.home import Home
from shepherd.tools import git, snapshots, worktree_include


class Worktrees:
    def __init__(self, home: Home) -> None:
        self._home = home
        # git's own locks fail instead of waiting.
        self._repo_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def create(self, workspace: Workspace, session_id: str) -> None:
        repo = Path(workspace.repo_path)
        async with self._repo_locks[workspace.repo_path]:
            add = ("worktree", "add", "--quiet", "--no-track", "-b", workspace.branch)
            await git.git(repo, *add, workspace.path, workspace.base_commit)
        workspace.included = await worktree_include.copy_in(repo, Path(workspace.path))

    async def discard(self, workspace: Workspace, session_id: str) -> None:
        repo = Path(workspace.repo_path)
        await asyncio.to_thread(shutil.rmtree, workspace.path, ignore_errors=True)
        async with self._repo_locks[workspace.repo_path]:
            await self._unregister(workspace)
            ref = f"refs/heads/{workspace.branch}"
            await git.attempt(repo, "update-ref", "-d", ref, workspace.base_commit)

    async def rename_branch(self, workspace: Workspace, name: str) -> None:
        """Follow the session's new name, unless the branch is gone or has been pushed."""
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

    async def create_scratch(self, workspace: Workspace, session_id: str) -> None:
        repo = Path(workspace.repo_path)
        async with self._repo_locks[workspace.repo_path]:
            add = ("worktree", "add", "--quiet", "--detach", "--no-checkout")
            await git.git(repo, *add, workspace.path, workspace.base_commit)
        await git.git(Path(workspace.path), "read-tree", "--reset", "-u", "HEAD")
        await worktree_include.copy_in(repo, Path(workspace.path))

    async def forget_scratch(self, repo: Path, folder: Path) -> None:
        async with self._repo_locks[str(repo)]:
            await git.attempt(repo, "worktree", "remove", "--force", "--force", str(folder))

    async def snapshot(self, workspace: Workspace, purpose: snapshots.Purpose) -> snapshots.Report:
        if not Path(workspace.path, ".git").exists():  # git would find some repo above it.
            raise ToolFailed(f"{workspace.path} is no longer a worktree. Archive the session.")
        return await snapshots.take(workspace, purpose)

    async def put_away(self, workspace: Workspace, session_id: str) -> None:
        folder, trash = Path(workspace.path), self._home.trash / session_id
        if folder.is_dir() and not (trash / "files").exists():
            trash.mkdir(exist_ok=True)
            if (modules := await _submodule_store(folder)) and modules.is_dir():
                await asyncio.to_thread(shutil.move, modules, trash / "modules")
            folder.rename(trash / "files")
        elif folder.is_dir():  # What an unfinished `bring_back` left.
            (folder / ".git").unlink(missing_ok=True)
            folder.rmdir()
        async with self._repo_locks[workspace.repo_path]:
            await self._unregister(workspace)
        if (link := trash / "files" / ".git").is_file():  # Until now, it marks this as unfinished.
            link.unlink()

    async def bring_back(
        self, workspace: Workspace, session_id: str, snapshot: Snapshot | None
    ) -> bool:
        repo, folder = Path(workspace.repo_path), Path(workspace.path)
        trash = self._home.trash / session_id
        if not repo.is_dir():
            raise WrongState(f"The repo {repo} is gone. Put it back there, then restore again.")
        await self.put_away(workspace, session_id)
        snapshot = snapshot or await _last_commit(workspace)
        from_trash = (trash / "files").is_dir()
        if not from_trash:
            await asyncio.to_thread(shutil.rmtree, trash / "unpacking", ignore_errors=True)
            await snapshots.unpack(repo, snapshot, trash / "unpacking")
            workspace.included = await worktree_include.copy_in(repo, trash / "unpacking")
            (trash / "unpacking").rename(trash / "files")
        async with self._repo_locks[workspace.repo_path]:
            await self._register(workspace, snapshot)
        await git.git(folder, "read-tree", snapshot.index_tree)
        (folder / ".git").replace(trash / "files" / ".git")
        (trash / "files").replace(folder)
        if (trash / "modules").is_dir() and (modules := await _submodule_store(folder)):
            await asyncio.to_thread(shutil.move, trash / "modules", modules)
        trash.rmdir()
        return from_trash

    async def _register(self, workspace: Workspace, snapshot: Snapshot) -> None:
        """Add an empty worktree at the snapshot's HEAD: on its branch, or else on a new one."""
        repo, branch = Path(workspace.repo_path), snapshot.head_branch
        add = ("worktree", "add", "--quiet", "--no-checkout")
        if branch is None:
            await git.git(repo, *add, "--detach", workspace.path, snapshot.head)
            return
        unmoved = await git.commit_of(repo, f"refs/heads/{branch}") == snapshot.head
        if unmoved and (await git.attempt(repo, *add, workspace.path, branch)).code == 0:
            return
        workspace.branch = first_free(workspace.branch, set(await git.branches(repo)).__contains__)
        await git.git(repo, *add, "-b", workspace.branch, workspace.path, snapshot.head)

    async def _unregister(self, workspace: Workspace) -> None:
        """Forget this one worktree. `git worktree prune` could forget the user's own too."""
        remove = ("worktree", "remove", "--force", "--force", workspace.path)
        await git.attempt(Path(workspace.repo_path), *remove)


def free_branch(name: str, taken: set[str]) -> str:
    folded = {branch.casefold() for branch in taken}  # Some file systems ignore case.
    return first_free(BRANCH_PREFIX + slug(name), lambda branch: branch.casefold() in folded)


async def _submodule_store(folder: Path) -> Path | None:
    """Find where git keeps the history of this worktree's submodules."""
    git_dir = await git.ask(folder, "rev-parse", "--absolute-git-dir")
    return Path(git_dir) / "modules" if git_dir and (folder / ".git").is_file() else None


async def _last_commit(workspace: Workspace) -> Snapshot:
    repo = Path(workspace.repo_path)
    head = await git.commit_of(repo, f"refs/heads/{workspace.branch}")
    if head is None:
        raise ToolFailed(
            f"There is no snapshot, and {repo} has no branch {workspace.branch} to restore from. "
            "Make that branch again, or start a new session."
        )
    return Snapshot(commit=head, head=head, head_branch=workspace.branch, index_tree=head)
