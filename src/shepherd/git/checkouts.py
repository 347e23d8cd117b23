"""Writes a snapshot into a new checkout: its sparse-checkout patterns, its index and its files."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Snapshot
from shepherd.git import diffs, git, snapshot_script, snapshots
from shepherd.system import processes

_MODES = (b"full", b"cone", b"patterns")


async def sparse_patterns_of(checkout: Path) -> bytes:
    """Return a checkout's patterns, in the form of `snapshot_script.sparse_checkout`."""
    folder = snapshot_script.Folder(str(checkout), git.environment())
    try:
        return await processes.in_thread(lambda: snapshot_script.sparse_checkout(folder))
    except snapshot_script.Failed as error:
        raise ToolFailed(f"Could not read the git config of {checkout}: {error}") from None


async def sparse_patterns_in(repo: Path, snapshot: Snapshot | None) -> bytes | None:
    """Return the patterns that a snapshot was taken under, if it has recorded them."""
    if snapshot is None or snapshot.commit == snapshot.head:
        return None
    _, body = await snapshots.message_of(repo, f"{snapshot.commit}^2")
    return body if body.partition(b"\n")[0] in _MODES else None


def union_of_patterns(users: bytes, sessions: bytes | None) -> bytes:
    """Return the union of two sets of sparse patterns, so that an agent cannot hide a test."""
    if sessions is None or sessions == users:
        return users
    if not (users.startswith(b"cone\n") and sessions.startswith(b"cone\n")):
        return b"full\n"
    # In cone mode, `/a/` includes a whole folder, unless `!/a/*/` excludes its subfolders.
    listed = [patterns.split(b"\n") for patterns in (users, sessions)]
    folders = {line for lines in listed for line in lines if line[:1] == line[-1:] == b"/"}
    whole = {f for lines in listed for f in folders if f in lines and b"!%s*/" % f not in lines}
    result = b"cone\n/*\n!/*/\n"
    for folder in sorted(folders):
        if not any(folder.startswith(other) for other in whole - {folder}):
            result += folder + b"\n" + (b"" if folder in whole else b"!%s*/\n" % folder)
    return result


class Checkout(NamedTuple):
    """A worktree or clone that is registered with git, but whose folder is still empty."""

    folder: Path
    env: Mapping[str, str] = {}

    async def git(self, *args: str, stdin: bytes = b"") -> str:
        return await git.git(self.folder, *args, stdin=stdin, env=dict(self.env))

    async def set_sparse_patterns(self, wanted: bytes | None) -> None:
        """None keeps the current patterns. A new worktree inherits those of the main checkout."""
        if wanted is None or wanted == await sparse_patterns_of(self.folder):
            return
        mode, _, patterns = wanted.partition(b"\n")
        if mode == b"full":
            await self.git("sparse-checkout", "disable")
            return
        file = self.folder / await self.git("rev-parse", "--git-path", "info/sparse-checkout")
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(patterns)
        await self.git("sparse-checkout", "init", "--cone" if mode == b"cone" else "--no-cone")

    async def check_out(self, commit: str) -> None:
        await self.git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)

    async def set_index(self, snapshot: Snapshot) -> None:
        """Call this before writing files, since `sparse-checkout reapply` removes ignored ones."""
        await self.git("read-tree", snapshot.index_tree)
        if await sparse_patterns_of(self.folder) != b"full\n":
            # A file outside the patterns counts as deleted unless its skip-worktree bit is set.
            await self.git("sparse-checkout", "reapply")
            changed = await self._unstaged(snapshot, but="A")
            await self.git("update-index", "--no-skip-worktree", "-z", "--stdin", stdin=changed)

    async def write_files(self, snapshot: Snapshot, into: Path) -> None:
        """Write the files within the patterns, and those outside that have unstaged changes."""
        git_dir = await self.git("rev-parse", "--absolute-git-dir")
        changed = await self._unstaged(snapshot, but="D")
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_DIR": git_dir, "GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": "."}
            there = Checkout(into, {**self.env, **env})
            await there.check_out(snapshot.commit)
            how = ("--force", "--ignore-skip-worktree-bits", "-z", "--stdin")
            await there.git("checkout-index", *how, stdin=changed)

    async def needed_blobs(self, commit: str) -> set[str]:
        """List the blobs that a checkout of the commit reads. It leaves the index empty."""
        await self.set_index(snapshots.of_commit(commit))
        entries = git.split_paths(await self.git("ls-files", "-z", "-t", "--stage"))
        await self.git("read-tree", "--empty")
        return {
            entry.split(" ")[2]
            for entry in entries
            if entry[0] != "S" or entry.endswith((".gitattributes", ".gitignore"))
        }

    async def _unstaged(self, snapshot: Snapshot, *, but: str) -> bytes:
        changes = await diffs.changes(self.folder, snapshot.index_tree, snapshot.commit)
        return git.join_paths(os.fsdecode(c.path) for c in changes if c.letter != but)
