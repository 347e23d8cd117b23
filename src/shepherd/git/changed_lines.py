"""Asks git which files and lines differ between two commits, as its merges would see them."""

import asyncio
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from shepherd.domain.overlap import Changes, FileChange, Hunk
from shepherd.git import diffs, git

_FOLDER = "040000"
_PATHS_PER_CALL = 200
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))?")
_INDEX_LINE = re.compile(r"index ([0-9a-f]+)\.\.([0-9a-f]+)")
# These match how a merge compares files. With no context, git would place some hunks differently.
_MERGE_DIFF_OPTIONS = ("--diff-algorithm=histogram", "--no-indent-heuristic", "--unified=1")
_DIFF_ENVIRONMENT = {"GIT_LITERAL_PATHSPECS": "1", "GIT_DIFF_OPTS": "--unified=1"}


async def changes(repo: Path, old: str, new: str) -> Changes:
    how = ("-r", "-t", "-z", "--raw", "-M", "-l1000")
    output = await git.output(repo, "diff-tree", *how, old, new)
    return await asyncio.to_thread(_parse_changes, output)


async def hunks(
    repo: Path, old: str, new: str, edits: Sequence[FileChange]
) -> dict[FileChange, list[Hunk]]:
    """Return the hunks of each edit. A file that git does not merge by lines is one hunk."""
    found = {}
    for start in range(0, len(edits), _PATHS_PER_CALL):
        batch = edits[start : start + _PATHS_PER_CALL]
        how = ("diff-tree", "-r", "-p", "--full-index", *_MERGE_DIFF_OPTIONS, old, new)
        patch = await git.git(repo, *how, "--", *(e.path for e in batch), env=_DIFF_ENVIRONMENT)
        by_objects = await asyncio.to_thread(_parse_hunks, patch)
        for edit in batch:
            objects = edit.old_object, edit.new_object
            found[edit] = by_objects.get(objects) or [Hunk.whole_file(edit)]
    return found


async def with_custom_merge_driver(repo: Path, paths: Sequence[str]) -> set[str]:
    """Return the paths whose `merge` attribute names a driver, or forbids merging by lines."""
    asked = git.join_paths(paths)
    fields = (await git.git(repo, "check-attr", "-z", "--stdin", "merge", stdin=asked)).split("\0")
    rules = zip(fields[::3], fields[2::3], strict=False)
    return {path for path, rule in rules if rule not in ("unspecified", "set", "text")}


async def commits_since(repo: Path, old: str, new: str) -> frozenset[str]:
    return frozenset((await git.git(repo, "rev-list", new, f"^{old}", "--")).split())


def _parse_changes(output: bytes) -> Changes:
    files, removed_folders = [], set()
    for change in diffs.parse_raw(output):
        old_path, path = os.fsdecode(change.old_path), os.fsdecode(change.path)
        modes = change.old_mode, change.new_mode
        if _FOLDER not in modes:
            files.append(FileChange(old_path, path, *modes, change.old_object, change.new_object))
        elif change.letter in "DR":
            removed_folders.add(old_path)
    return Changes(files, frozenset(removed_folders))


def _parse_hunks(patch: str) -> dict[tuple[str, str], list[Hunk]]:
    """Return the hunks keyed by old and new object id, because paths would need unquoting."""
    found = {}
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, *parts = section.split("\n@@ ")
        if objects := _INDEX_LINE.search(header.partition("\n")[2]):
            found[objects[1], objects[2]] = [h for part in parts for h in _hunks_in(f"@@ {part}")]
    return found


def _hunks_in(part: str) -> list[Hunk]:
    """Split one `@@` part of a patch at its lines of context."""
    header, *lines = part.split("\n")
    position = _HUNK_HEADER.match(header)
    assert position is not None
    at = int(position[1]) - (position[2] != "0")  # An empty range names the line before it.
    found, start = [], None
    added: list[str] = []
    for line in (*lines, " "):
        if line.startswith(("+", "-")) and start is None:
            start, added = at, []
        if line.startswith("-"):
            at += 1
        elif line.startswith(("+", "\\")):  # A backslash marks a last line that has no newline.
            added.append(line)
        else:
            if start is not None:
                digest = hashlib.sha256(os.fsencode("\n".join(added))).digest()
                found.append(Hunk(start, at, digest))
            start, at = None, at + 1
    return found
