"""Uncommitted changes that a session has copied from a checkout, which still has them too."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import WrongState
from shepherd.domain.text import listing
from shepherd.git import diffs, git, merging


class Superseded(NamedTuple):
    """The files that a landing may replace, since the work started from their present content."""

    paths: list[str]
    tree: str  # The old tip's tree, with that content.


async def superseded(checkout: Path, snapshot: str | None, old: str, new: str) -> Superseded | None:
    """Find the files that ``new`` changes, and that the checkout has just as ``snapshot`` does."""
    if snapshot is None or not await git.commit_of(checkout, snapshot):
        return None
    copied = {change.path for change in await diffs.changes(checkout, f"{snapshot}^1", snapshot)}
    landing = copied & {change.path for change in await diffs.changes(checkout, old, new)}
    uncommitted = await diffs.changes(checkout, old, snapshot)
    if not (changes := [c for c in uncommitted if c.path in landing and not c.is_submodule]):
        return None
    staged = [await _differs(checkout, "--cached", at) for at in (old, snapshot, f"{snapshot}^2")]
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        env |= git.config_variables({"core.sparseCheckout": "false", "core.splitIndex": "false"})
        await _stage(checkout, changes, env)
        await git.attempt(checkout, "update-index", "-q", "--refresh", env=env)
        edited = await git.output(checkout, "diff-files", "-z", "--name-only", env=env)
        moved_on = {*edited.split(b"\0"), *set.intersection(*staged)}
        moved_on |= {c.path for c in changes if c.letter == "D" and _is_file(checkout, c.path)}
        if not (same := [change for change in changes if change.path not in moved_on]):
            return None
        await git.git(checkout, "read-tree", old, env=env)
        await _stage(checkout, same, env)
        tree = await git.git(checkout, "write-tree", "--missing-ok", env=env)
    return Superseded([git.shown(change.path) for change in same], tree)


async def moved_onto(repo: Path, snapshot: str, commit: str) -> str:
    """Return a snapshot with the same changes, unstaged, on a descendant of its HEAD."""
    [merged] = await merging.merge_all(repo, [(commit, snapshot)])
    if not merged.clean:
        raise WrongState(
            f"Your uncommitted changes conflict with the work that this task waits for, in "
            f"{listing(merged.conflicts)}. Add the task again without one of the two."
        )
    index = await merging.commit(repo, f"{commit}^{{tree}}", [commit], "Index")
    return await merging.commit(repo, merged.tree, [commit, index], "Snapshot")


async def _differs(checkout: Path, *what: str) -> set[bytes]:
    return set((await git.output(checkout, "diff-index", "-z", "--name-only", *what)).split(b"\0"))


async def _stage(checkout: Path, changes: Iterable[diffs.Change], env: dict[str, str]) -> None:
    entries = b"".join(f"{c.new_mode} {c.new_object}\t".encode() + c.path + b"\0" for c in changes)
    await git.git(checkout, "update-index", "-z", "--index-info", stdin=entries, env=env)


def _is_file(checkout: Path, path: bytes) -> bool:
    file = checkout / os.fsdecode(path)
    return file.is_symlink() or file.is_file()
