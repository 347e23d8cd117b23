"""Finds out what has become of a landed commit after its branch was changed or rewritten."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from shepherd.git import diffs, git, merging

_MAX_PATHS = 100  # A copy or a revert touches every path, so a sample finds it.
_MAX_COMMITS = 30
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)


class Patch(NamedTuple):
    """The changes that lead from one commit to another."""

    repo: Path
    before: str
    after: str

    async def paths(self) -> list[str]:
        changes = await diffs.changes(self.repo, self.before, self.after)
        return [os.fsdecode(change.path) for change in changes]

    async def is_in(self, commit: str) -> bool:
        """Return whether a commit already contains all of these changes."""
        start = merging.ForkPoint(self.before, is_merge_base=False)
        merged = await merging.onto(self.repo, commit, self.after, start)
        return merged.clean and merged.tree == await git.tree_of(self.repo, commit)

    async def is_absent_from(self, commit: str) -> bool:
        """Return whether a commit contains none of these changes."""
        return await Patch(self.repo, self.after, self.before).is_in(commit)


async def copy_of(patch: Patch, tip: str) -> str | None:
    """Find the amended or rebased copy of a commit in the history of ``tip``."""
    for commit in dict.fromkeys([*await _later_commits(patch, patch.after, tip), tip]):
        if await patch.is_in(commit):
            return commit
    return None


async def is_reverted(patch: Patch, commit: str, tip: str, landed: Collection[str]) -> bool:
    """Return whether an ancestor of ``tip`` has since been reverted.

    If another ``landed`` commit removes its changes, that counts as later work and not as a revert.
    """
    later = await _later_commits(patch, commit, tip)
    if not later.keys() - landed or await patch.is_in(tip):
        return False

    def is_named_in_a_revert(target: str) -> bool:
        return any(
            target.startswith(named) and not is_named_in_a_revert(other)
            for other, message in later.items()
            if other not in landed
            for named in _REVERTS.findall(message)
        )

    if is_named_in_a_revert(commit):
        return True
    if not await patch.is_absent_from(tip):
        return False
    for other in later:  # The first one without the changes is the one that took them out.
        if await patch.is_absent_from(other):
            return other not in landed
    return True


async def dropped_files(repo: Path, earlier: str, later: str) -> list[str]:
    """List the files whose uncommitted changes in an earlier snapshot are gone in a later one.

    A file is listed if it again matches the earlier snapshot's HEAD. If none of the changes is
    left, all their files are listed, whatever has been added since.
    """
    if not (committed := await git.commit_of(repo, f"{earlier}^")):
        return []
    uncommitted = Patch(repo, committed, earlier)
    paths = await uncommitted.paths()
    if paths and not await uncommitted.is_absent_from(later):
        paths = sorted(set(paths) - set(await Patch(repo, committed, later).paths()))
    return [git.shown(path) for path in paths]


async def is_on_a_remote(repo: Path, commit: str, branch: str) -> bool:
    contains = ("for-each-ref", "--count=1", f"--contains={commit}", f"refs/remotes/*/{branch}")
    return bool(await git.ask(repo, *contains))


async def _later_commits(patch: Patch, since: str, tip: str) -> dict[str, str]:
    """Return the latest commits that touch the patch's files, oldest first, with their messages."""
    how = ("--no-show-signature", "--no-follow", "--topo-order", "--reverse", f"-{_MAX_COMMITS}")
    paths = (await patch.paths())[:_MAX_PATHS]
    logged = await git.git(
        patch.repo,
        *("log", *how, "-z", "--format=%H %B", tip, f"^{since}", "--", *paths),
        env={"GIT_LITERAL_PATHSPECS": "1"},
    )
    entries = (entry.partition(" ") for entry in logged.split("\0") if entry)
    return {commit: message for commit, _, message in entries}
