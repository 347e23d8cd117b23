"""A sandboxed session's private clone, which borrows the main repo's objects.

The host runs git in a clone only while making it. Once an agent has been there, its config can
name programs to run, so it is only ever moved, and read from inside the sandbox.
"""

import asyncio
import os
import shutil
from pathlib import Path

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.home import Home
from shepherd.hosts.sandbox import Sandboxes
from shepherd.tools import git, snapshots, worktree_include

# The user's config could run filters such as Git LFS on an agent's files, and is absent inside.
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Clones:
    def __init__(self, home: Home, sandboxes: Sandboxes) -> None:
        self._home, self._sandboxes = home, sandboxes

    async def create(self, workspace: Workspace, session_id: str) -> None:
        await make_branch(workspace)
        base = workspace.base_commit
        start = Snapshot(commit=base, head=base, head_branch=workspace.branch, index_tree=base)
        await self.make(workspace, session_id, start, Path(workspace.path))

    async def discard(self, workspace: Workspace, session_id: str) -> None:
        await asyncio.to_thread(
            shutil.rmtree, self._home.sandboxes / session_id, ignore_errors=True
        )
        for ref in (f"refs/heads/{workspace.branch}", _pin(session_id, workspace.base_commit)):
            await git.attempt(
                Path(workspace.repo_path), "update-ref", "-d", ref, workspace.base_commit
            )

    async def create_scratch(self, workspace: Workspace, session_id: str) -> None:
        commit = workspace.base_commit
        at = Snapshot(commit=commit, head=commit, head_branch=None, index_tree=commit)
        await self.make(workspace, session_id, at, Path(workspace.path))

    async def snapshot(
        self, session: SessionRecord, purpose: snapshots.Purpose
    ) -> snapshots.Report:
        workspace = session.workspace
        assert workspace is not None
        sandbox = await self._sandboxes.snapshot_command(session)
        return await snapshots.take_inside(workspace, purpose, sandbox, known_commits(session))

    async def put_away(self, workspace: Workspace, session_id: str) -> None:
        trash = self._home.trash / session_id
        if Path(workspace.path).is_dir():
            trash.mkdir(exist_ok=True)
            Path(workspace.path).chmod(0o700)  # A folder must be writable to be moved.
            Path(workspace.path).rename(trash / "files")

    async def bring_back(
        self, workspace: Workspace, session_id: str, snapshot: Snapshot | None
    ) -> bool:
        trash = self._home.trash / session_id
        await self.put_away(workspace, session_id)
        from_trash = (trash / "files").is_dir()
        if not from_trash:
            if snapshot is None:
                raise WrongState("Neither a snapshot nor the trash has it. Start a new session.")
            await asyncio.to_thread(shutil.rmtree, trash, ignore_errors=True)
            await self.make(workspace, session_id, snapshot, trash / "unpacking")
            (trash / "unpacking").rename(trash / "files")
        Path(workspace.path).parent.mkdir(parents=True, exist_ok=True)
        (trash / "files").rename(workspace.path)
        trash.rmdir()
        return from_trash

    async def make(self, workspace: Workspace, session_id: str, at: Snapshot, folder: Path) -> None:
        repo, dot_git = Path(workspace.repo_path), folder / ".git"

        async def in_clone(*args: str, stdin: bytes = b"") -> str:
            return await git.git(folder, *args, stdin=stdin, env=_NO_USER_CONFIG)

        await pin(repo, session_id, at.commit)
        about = await git.git(repo, "rev-parse", "--show-object-format", "--git-common-dir")
        object_format, common = about.split("\n", 1)
        common_dir = (repo / common).resolve()
        workspace.borrowed_objects = _object_stores(common_dir / "objects")
        folder.mkdir(mode=0o700, parents=True)
        await in_clone("init", "--quiet", "--template=", f"--object-format={object_format}")
        if os.geteuid() == 0:  # Inside they have another owner, so git would reread all files.
            await in_clone("config", "core.checkStat", "minimal")
        (dot_git / "objects/info/alternates").write_bytes(os.fsencode(common_dir / "objects"))
        if (common_dir / "shallow").is_file():
            shutil.copy(common_dir / "shallow", dot_git)
        (dot_git / "info").mkdir()
        (dot_git / "info/exclude").write_bytes(await ignore_rules(repo, common_dir))

        base_ref = f"refs/heads/{workspace.base_branch}"
        if workspace.base_branch not in ("HEAD", workspace.base_commit):  # It may be no valid ref.
            await git.attempt(
                folder, "update-ref", base_ref, workspace.base_commit, env=_NO_USER_CONFIG
            )
        await _copy_tags(repo, dot_git, workspace.base_commit)
        await in_clone("symbolic-ref", "HEAD", f"refs/heads/{at.head_branch or workspace.branch}")
        await in_clone("update-ref", *(() if at.head_branch else ("--no-deref",)), "HEAD", at.head)
        await in_clone("read-tree", "--reset", "-u", at.commit)
        if at.index_tree != at.commit:
            await in_clone("read-tree", at.index_tree)
        workspace.included = await worktree_include.copy_in(repo, folder)


def known_commits(session: SessionRecord) -> list[str]:
    """List what both the clone and the main repo have, which a snapshot's pack can leave out."""
    assert session.workspace is not None
    return [session.workspace.base_commit, *([session.snapshot.commit] if session.snapshot else [])]


async def make_branch(workspace: Workspace) -> None:
    """Make the branch of the main repo that follows a clone's at each snapshot."""
    repo, base = Path(workspace.repo_path), workspace.base_commit
    await git.git(repo, "branch", "--no-track", workspace.branch, base)
    workspace.branch_at = base


async def follow_branch(workspace: Workspace, head: str) -> None:
    """Move the main repo's branch after a clone's, unless the user has used it."""
    repo, at = Path(workspace.repo_path), workspace.branch_at
    if head != at and await git.commit_of(repo, f"refs/heads/{workspace.branch}") == at:
        moved = await git.attempt(repo, "branch", "--force", workspace.branch, head)
        workspace.branch_at = head if moved.code == 0 else at


async def pin(repo: Path, session_id: str, commit: str) -> None:
    """What a clone borrows must outlast a `git gc` after its branches are deleted."""
    await git.git(repo, "update-ref", _pin(session_id, commit), commit)


async def unpin(repo: Path, session_id: str) -> None:
    orders = await git.ask(repo, "for-each-ref", "--format=delete %(refname)", _pin(session_id, ""))
    if orders:
        await git.git(repo, "update-ref", "--stdin", stdin=f"{orders}\n".encode())


def _pin(session_id: str, commit: str) -> str:
    return f"refs/shepherd/pins/{session_id}/{commit}"


def _object_stores(objects: Path) -> list[str]:
    """List a repo's object store, and those that it borrows from in turn."""
    stores = [objects]
    for store in stores:
        listing = store / "info/alternates"
        lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.is_file() else []
        borrowed = (store / line for line in lines if line and not line.startswith("#"))
        stores += [path for path in borrowed if path.resolve() not in map(Path.resolve, stores)]
    return list(map(str, stores))


async def ignore_rules(repo: Path, common_dir: Path) -> bytes:
    """Return the user's own ignore rules, which lie outside the repo's files."""
    named = await git.ask(repo, "config", "--type=path", "core.excludesFile")
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    files = (repo / named if named else usual, common_dir / "info/exclude")
    return b"\n".join(path.read_bytes() for path in files if path.is_file())


async def tags_of(repo: Path, base: str) -> dict[str, str]:
    shape = "--format=%(refname) %(objectname)"
    tags = await git.git(repo, "for-each-ref", f"--merged={base}", shape, "refs/tags")
    return dict(line.split(" ") for line in tags.split("\n") if line)


async def _copy_tags(repo: Path, dot_git: Path, base: str) -> None:
    """Give the clone the base's tags, for `git describe`, with copies that no `git gc` can take."""
    if tags := await tags_of(repo, base):
        lines = (f"{target} {name}\n" for name, target in tags.items())
        (dot_git / "packed-refs").write_bytes(os.fsencode("".join(lines)))
        objects = "".join(f"{target}\n" for target in tags.values()).encode()
        pack = ("pack-objects", "--quiet", str(dot_git / "objects/pack/pack"))
        await git.git(dot_git.parent, *pack, stdin=objects, env=_NO_USER_CONFIG)
