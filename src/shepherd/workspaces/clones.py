"""A sandboxed session's private clone, which borrows the main repo's objects.

The host runs git in a clone only while creating it. An agent can make the clone's config run
programs, so afterwards the host only moves the folder, and reads it from inside the sandbox.
"""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.git import (
    clone_refs,
    git,
    lfs,
    partial_clones,
    snapshot_script,
    snapshots,
    worktree_include,
)
from shepherd.git.checkouts import Checkout, sparse_patterns_in
from shepherd.git.clone_settings import CloneSettings
from shepherd.home import Home
from shepherd.sandbox.profiles import Sandboxes
from shepherd.workspaces.clone_import import CloneImport
from shepherd.workspaces.protocol import snapshot_ref

# The user's git config could run a filter that decrypts files, and the sandbox lacks that config.
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Clones:
    def __init__(self, home: Home, sandboxes: Sandboxes) -> None:
        self._home, self._sandboxes = home, sandboxes
        self._imports: dict[str, CloneImport] = {}

    async def create(self, workspace: Workspace, session_id: str) -> None:
        await make_branch(workspace)
        start = await first_snapshot(workspace)
        settings = await CloneSettings.of(Path(workspace.repo_path))
        await self.make(workspace, session_id, start, Path(workspace.path), settings)

    async def discard(self, workspace: Workspace, session_id: str) -> None:
        repo, base = Path(workspace.repo_path), workspace.base_commit
        folder = self._home.work_of(workspace.path).sandboxes / session_id
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        for ref in (f"refs/heads/{workspace.branch}", _pin(session_id, base)):
            await git.attempt(repo, "update-ref", "-d", ref, base)

    async def create_scratch(
        self, workspace: Workspace, session_id: str, sparse_patterns: bytes
    ) -> None:
        at = snapshots.of_commit(workspace.base_commit)
        settings = await CloneSettings.of(Path(workspace.repo_path))
        settings.sparse = sparse_patterns
        await self.make(workspace, session_id, at, Path(workspace.path), settings)

    async def snapshot(self, session: SessionRecord, purpose: snapshots.Purpose) -> Snapshot:
        sandbox, known = await self._sandboxes.snapshot_command(session), known_commits(session)
        report = await snapshots.take_in_sandbox(session.own_workspace, purpose, sandbox, known)
        return await self._import(session, report, purpose)

    async def offer(self, session: SessionRecord, commit: str) -> None:
        repo = Path(session.own_workspace.repo_path)
        await pin(repo, session.id, commit)
        await partial_clones.fetch_changes(repo, session.own_workspace.base_commit, commit)

    async def _import(
        self, session: SessionRecord, report: snapshots.Report, purpose: snapshots.Purpose
    ) -> Snapshot:
        new = CloneImport(session.own_workspace, snapshot_ref(session))
        importing = self._imports.setdefault(session.id, new)
        importing.workspace = session.own_workspace  # A rollback replaces the session's object.
        return await importing.keep(report, session.snapshot, purpose)

    async def move_to_trash(self, workspace: Workspace, session_id: str) -> None:
        self._imports.pop(session_id, None)
        trash = self._home.work_of(workspace.path).trash / session_id
        if Path(workspace.path).is_dir():
            trash.mkdir(exist_ok=True)
            Path(workspace.path).chmod(0o700)  # A folder must be writable to be moved.
            Path(workspace.path).rename(trash / "files")

    async def restore(
        self, workspace: Workspace, session_id: str, snapshot: Snapshot | None
    ) -> bool:
        trash = self._home.work_of(workspace.path).trash / session_id
        await self.move_to_trash(workspace, session_id)
        from_trash = (trash / "files").is_dir()
        if not from_trash:
            if snapshot is None:
                raise WrongState("Neither a snapshot nor the trash has it. Start a new session.")
            await asyncio.to_thread(shutil.rmtree, trash, ignore_errors=True)
            repo = Path(workspace.repo_path)
            at, settings = await as_in_clone(repo, snapshot), await CloneSettings.of(repo)
            await self.make(workspace, session_id, at, trash / "unpacking", settings)
            (trash / "unpacking").rename(trash / "files")
        Path(workspace.path).parent.mkdir(parents=True, exist_ok=True)
        (trash / "files").rename(workspace.path)
        trash.rmdir()
        return from_trash

    async def make(
        self,
        workspace: Workspace,
        session_id: str,
        at: Snapshot,
        folder: Path,
        settings: CloneSettings,
    ) -> None:
        """``at`` is a snapshot as the clone made it: see `as_in_clone`."""
        repo, dot_git, clone = Path(workspace.repo_path), folder / ".git", _checkout(folder)
        for commit in filter(None, (at.commit, at.refs)):
            await pin(repo, session_id, commit)
        object_format = await git.git(repo, "rev-parse", "--show-object-format")
        common_dir = (await git.common_dir(repo)).resolve()
        workspace.borrowed_objects = _object_stores(common_dir / "objects")
        workspace.moved_objects = {}
        folder.mkdir(mode=0o700, parents=True)
        await clone.git("init", "--quiet", "--template=", f"--object-format={object_format}")
        (dot_git / "objects/info/alternates").write_bytes(os.fsencode(common_dir / "objects"))
        if (common_dir / "shallow").is_file():
            shutil.copy(common_dir / "shallow", dot_git)
        settings.write_into(dot_git)

        await _copy_tags(repo, dot_git, workspace.base_commit)
        await clone.git("symbolic-ref", "HEAD", f"refs/heads/{at.head_branch or workspace.branch}")
        await clone.set_sparse_patterns(await sparse_patterns_in(repo, at) or settings.sparse)
        if remote := await partial_clones.promisor_remote(repo):
            await _fetch_missing(repo, remote, clone, at)
        if settings.has_lfs:
            clone = await _with_lfs(workspace, common_dir, clone)
        if at.index_tree == at.commit:
            await clone.check_out(at.commit)
        else:
            await clone.set_index(at)
            await clone.write_files(at, folder)

        if workspace.base_branch not in ("HEAD", workspace.base_commit):
            with suppress(ToolFailed):  # The name may be no valid ref.
                base_ref = f"refs/heads/{workspace.base_branch}"
                await clone.git(
                    "update-ref", base_ref, workspace.forked_at or workspace.base_commit
                )
        if at.refs:
            await clone_refs.restore(repo, at.refs, clone)
        await clone.git("update-ref", *(() if at.head_branch else ("--no-deref",)), "HEAD", at.head)
        workspace.included = await worktree_include.copy_in(repo, folder)


async def first_snapshot(workspace: Workspace) -> Snapshot:
    """Describe a new clone, with the uncommitted changes that it starts with."""
    if workspace.changes is None:
        return snapshots.of_commit(workspace.base_commit, workspace.branch)
    start = await snapshots.read(Path(workspace.repo_path), workspace.changes, workspace.branch)
    return msgspec.structs.replace(start, original=start.commit)


async def as_in_clone(repo: Path, snapshot: Snapshot) -> Snapshot:
    """Return a snapshot as its clone made it, before the repo's filters ran."""
    if snapshot.original in (None, snapshot.commit):
        return snapshot
    original = await snapshots.read(repo, str(snapshot.original), snapshot.head_branch)
    return msgspec.structs.replace(original, refs=snapshot.refs)


def known_commits(session: SessionRecord) -> list[str]:
    """List what both the clone and the main repo have, which a snapshot's pack can leave out."""
    last = session.snapshot
    from_snapshot = (last.original or last.commit, last.refs) if last else ()
    return [session.own_workspace.base_commit, *filter(None, from_snapshot)]


async def make_branch(workspace: Workspace) -> None:
    """Make the branch of the main repo that follows a clone's at each snapshot."""
    repo, base = Path(workspace.repo_path), workspace.base_commit
    await git.git(repo, "branch", "--no-track", workspace.branch, base)
    workspace.branch_at = base


async def pin(repo: Path, session_id: str, commit: str) -> None:
    """Add a ref that protects a commit borrowed by a clone from `git gc` in the main repo."""
    await git.git(repo, "update-ref", _pin(session_id, commit), commit)


async def unpin(repo: Path, session_id: str) -> None:
    pins = _pin(session_id, "")
    commands = await git.ask(repo, "for-each-ref", "--format=delete %(refname)", pins)
    if commands:
        await git.git(repo, "update-ref", "--stdin", stdin=f"{commands}\n".encode())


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


def _checkout(folder: Path, config: dict[str, str] | None = None) -> Checkout:
    return Checkout(folder, _NO_USER_CONFIG | git.config_variables(config or {}))


async def _fetch_missing(repo: Path, remote: str, clone: Checkout, at: Snapshot) -> None:
    await partial_clones.fetch_trees(repo, at.commit)
    needed = await clone.needed_blobs(at.commit)
    await partial_clones.fetch_blobs(repo, remote, at.commit, needed)
    # git tolerates missing objects only if there is a promisor remote. This one has no URL.
    await clone.git("config", "remote.not-reachable-from-this-clone.promisor", "true")


async def _with_lfs(workspace: Workspace, common_dir: Path, clone: Checkout) -> Checkout:
    """Lend the clone the repo's Git LFS content, which git-lfs looks for beside the objects."""
    store, lent = await lfs.store_of(Path(workspace.repo_path)), str(common_dir / "lfs/objects")
    workspace.borrowed_objects = [*workspace.borrowed_objects, lent]
    (store / "objects").mkdir(parents=True, exist_ok=True)
    workspace.moved_objects = {lent: str(store / "objects")}
    # On the host, git-lfs would hard-link the content into the clone's store, where the agent could
    # overwrite it. It must also not download from a URL in the agent's `.lfsconfig`.
    return _checkout(clone.folder, {"lfs.storage": str(store), "lfs.url": f"file://{os.devnull}"})


async def tags_of(repo: Path, base: str) -> dict[str, str]:
    return await git.refs(repo, f"--merged={base}", "refs/tags")


async def _copy_tags(repo: Path, dot_git: Path, base: str) -> None:
    """Copy the base's tags for `git describe`, with their objects in case of a `git gc`."""
    if tags := await tags_of(repo, base):
        lines = (f"{target} {name}\n" for name, target in tags.items())
        listed = os.fsencode("".join(lines))
        for name in ("packed-refs", snapshot_script.BASE_TAGS):
            (dot_git / name).write_bytes(listed)
        objects = git.join_lines(tags.values())
        pack = ("pack-objects", "--quiet", str(dot_git / "objects/pack/pack"))
        await git.git(dot_git.parent, *pack, stdin=objects, env=_NO_USER_CONFIG)
