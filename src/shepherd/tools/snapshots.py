"""Snapshots: commits that hold a workspace as it stands, made without touching its index."""

import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from shepherd.domain.session import Snapshot
from shepherd.tools.git import ask, commit_of, current_branch, git, join_paths, split_paths

_AUTHOR = {
    "GIT_AUTHOR_NAME": "Shepherd",
    "GIT_AUTHOR_EMAIL": "shepherd@localhost",
    "GIT_COMMITTER_NAME": "Shepherd",
    "GIT_COMMITTER_EMAIL": "shepherd@localhost",
}
_GITLINK_MODE = "160000 "


async def take(folder: Path, ref: str, *, leave_out: Collection[str], base: str) -> Snapshot:
    """Commit every file that git does not ignore, and point ``ref`` at the commit.

    Its parents are HEAD (``base`` if that is unborn) and a commit of the index, so both stay
    reachable. Earlier snapshots stay in the ref's reflog.
    """
    head = await commit_of(folder, "HEAD") or base
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index", **_AUTHOR}
        with suppress(FileNotFoundError):  # A copy keeps the times that spare git a rehash.
            index = folder / await git(folder, "rev-parse", "--git-path", "index")
            shutil.copy2(index, env["GIT_INDEX_FILE"])

        async def run(*args: str, stdin: bytes = b"") -> str:
            return await git(folder, *args, stdin=stdin, env=env)

        await run("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(leave_out))
        # An index with conflicts has no tree.
        index_tree = await ask(folder, "write-tree", env=env) or f"{head}^{{tree}}"
        await run("add", "--update")
        untracked = split_paths(await run("ls-files", "-z", "--others", "--exclude-standard"))
        nested_repos = [path for path in untracked if path.endswith("/")]
        files = set(untracked) - {*nested_repos, *leave_out}
        await run("update-index", "--add", "--replace", "-z", "--stdin", stdin=join_paths(files))
        submodules = [
            entry.partition("\t")[2]
            for entry in split_paths(await run("ls-files", "-z", "--stage"))
            if entry.startswith(_GITLINK_MODE)
        ]
        tree = await run("write-tree")
        commit_tree = ("commit-tree", "--no-gpg-sign", "-p", head)
        staged = await run(*commit_tree, "-m", "Index", index_tree)
        commit = await run(*commit_tree, "-p", staged, "-m", "Snapshot", tree)
        await run("update-ref", "--create-reflog", ref, commit)
    return Snapshot(
        commit=commit,
        head=head,
        head_branch=await current_branch(folder),
        index_tree=index_tree,
        complete=not nested_repos and not any((folder / s / ".git").exists() for s in submodules),
    )


async def unpack(repo: Path, snapshot: Snapshot, folder: Path) -> None:
    """Write a snapshot's files into a new folder."""
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
        await git(repo, "read-tree", snapshot.commit, env=env)
        await git(repo, "checkout-index", "--all", "--force", env=env)
