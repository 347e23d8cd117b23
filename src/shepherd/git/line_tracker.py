"""Finds where the lines of earlier commits are in a later one, across renames."""

from pathlib import Path
from typing import NamedTuple

from shepherd.domain import line_tracking
from shepherd.git import diffs, git

_MAX_FILE_BYTES = 20 * 2**20  # git treats a larger file as binary, so its lines count as changed.
_DIFF = (
    *("-c", f"core.bigFileThreshold={_MAX_FILE_BYTES}", "diff", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--unified=0", "--inter-hunk-context=0", "--diff-algorithm=histogram"),
)


class Lines(NamedTuple):
    path: str
    first: int
    last: int


class LineTracker:
    """Caches git's output, so that each commit and file is diffed once for any number of ranges."""

    def __init__(self, repo: Path, target: str) -> None:
        self._repo, self._target = repo, target
        self._changes: dict[str, dict[str, diffs.Change] | None] = {}
        self._edits: dict[diffs.Change, list[line_tracking.Edit] | None] = {}

    async def follow(self, commit: str, lines: Lines) -> Lines | None:
        """Return None if the lines have changed or gone, or the repo no longer has the commit."""
        if (changes := await self._changes_since(commit)) is None:
            return None
        if (change := changes.get(lines.path)) is None:
            return lines
        if change not in self._edits:
            self._edits[change] = await self._edits_of(change)
        edits = self._edits[change]
        moved = None if edits is None else line_tracking.follow(edits, lines.first, lines.last)
        return Lines(git.shown(change.path), *moved) if moved else None

    async def _changes_since(self, commit: str) -> dict[str, diffs.Change] | None:
        if commit not in self._changes:
            self._changes[commit] = None
            if await git.commit_of(self._repo, commit):
                found = await diffs.changes(self._repo, commit, self._target, renames=True)
                self._changes[commit] = {git.shown(change.old_path): change for change in found}
        return self._changes[commit]

    async def _edits_of(self, change: diffs.Change) -> list[line_tracking.Edit] | None:
        if change.letter not in "MR" or change.is_submodule:
            return None
        if change.old_object == change.new_object:
            return []
        patch = await git.git(self._repo, *_DIFF, change.old_object, change.new_object)
        return line_tracking.edits_in(patch) or None  # A binary file has no hunks.
