"""Makes a commit that has only some of another's changes, without any checkout."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from shepherd.git import git, merging
from shepherd.git.branches import NO_HOOKS
from shepherd.git.diffs import Change

# The user's settings would make git trim this index, or write more files for it into the repo.
_PLAIN_INDEX = (
    *NO_HOOKS, "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false",
    "-c", "core.fsmonitor=false",
)  # fmt: skip


async def commit_with(repo: Path, base: str, changes: Iterable[Change]) -> str:
    """Return a child of ``base`` in which these files have their new content, or are deleted."""
    entries = b"".join(f"{c.new_mode} {c.new_object}\t".encode() + c.path + b"\0" for c in changes)
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        await git.git(repo, *_PLAIN_INDEX, "read-tree", base, env=env)
        update = ("update-index", "-z", "--index-info")
        await git.git(repo, *_PLAIN_INDEX, *update, stdin=entries, env=env)
        tree = await git.git(repo, *_PLAIN_INDEX, "write-tree", "--missing-ok", env=env)
    return await merging.commit(repo, tree, [base], "Part of the work")
