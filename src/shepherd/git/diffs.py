"""Computes the diff between two commits, with limits on its size."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from shepherd.domain.errors import NotFound, ToolFailed
from shepherd.domain.shipping_responses import FileDiff, FileStatus
from shepherd.git import git
from shepherd.system import processes

MAX_FILES = 3_000
_STATUSES: dict[str, FileStatus] = {"A": "added", "D": "deleted", "R": "renamed"}
_COMPARISON = ("-r", "-M", "-l1000", "--no-ext-diff", "--no-textconv", "--submodule=short")
_GITLINK = "160000"
_SNIFFED_BYTES = 8_000  # git reads this much to detect a binary file.
_MAX_SNIFFED = 50


class Limits(NamedTuple):
    file_bytes: int  # A larger file is not compared at all.
    patch_bytes: int
    total_bytes: int


_WHOLE_DIFF = Limits(2 * 2**20, 256 * 2**10, 5 * 2**20)
_ONE_FILE = Limits(20 * 2**20, 10 * 2**20, 10 * 2**20)


class Change(NamedTuple):
    old_mode: str
    new_mode: str
    old_object: str
    new_object: str
    letter: str
    old_path: bytes
    path: bytes

    @property
    def is_submodule(self) -> bool:
        return _GITLINK in (self.old_mode, self.new_mode)


async def changes(repo: Path, old: str, new: str, *, renames: bool = False) -> list[Change]:
    how = ("-M", "-l1000") if renames else ()
    return parse_raw(await git.output(repo, "diff-tree", "-r", "-z", "--raw", *how, old, new))


async def line_counts(repo: Path, old: str, new: str) -> tuple[int, int]:
    """Count the added and the deleted lines, apart from those of binary and very large files."""
    config = ("-c", f"core.bigFileThreshold={_WHOLE_DIFF.file_bytes}")
    stat = await git.git(repo, *config, "diff-tree", *_COMPARISON, "--shortstat", old, new)
    counts = {sign: int(count) for count, sign in re.findall(r"(\d+) \w+\(([+-])\)", stat)}
    return counts.get("+", 0), counts.get("-", 0)


def parse_raw(output: bytes) -> list[Change]:
    """Parse the output of `git diff-tree -z --raw`."""
    fields, found = iter(output.split(b"\0")), []
    while about := next(fields, b"").decode():
        old_mode, new_mode, old_object, new_object, letter = about[1:].split()
        old_path = next(fields)
        path = next(fields) if letter[0] == "R" else old_path
        found.append(Change(old_mode, new_mode, old_object, new_object, letter[0], old_path, path))
    return found


async def files(
    repo: Path, old: str, new: str, only: str | None = None
) -> tuple[list[FileDiff], bool]:
    """Return each file's changes, and whether the result is truncated."""
    found, limits, paths = await changes(repo, old, new, renames=True), _WHOLE_DIFF, []
    if only is not None:
        found, limits = [c for c in found if git.shown(c.path) == only], _ONE_FILE
        if not found:
            raise NotFound(
                f"This diff does not change `{only}`. Leave the file out to list them all."
            )
    too_many, found = len(found) > MAX_FILES, found[:MAX_FILES]
    if not found:
        return [], False
    if only is not None:
        paths = [os.fsdecode(path) for path in {found[0].old_path, found[0].path}]
    config = ("--literal-pathspecs", "-c", f"core.bigFileThreshold={limits.file_bytes}")
    args = (*config, "diff-tree", *_COMPARISON, "-p", old, new, "--", *paths)
    with tempfile.TemporaryFile() as output:
        await _write_diff(repo, args, output)
        listed = await processes.in_thread(lambda: list(_describe(found, output, limits)))
    await _reclassify_large_text_files(repo, found, listed, limits)
    return listed, too_many or any(file["truncated"] for file in listed)


async def write_patch(
    repo: Path, old: str, new: str, only: str | None, into: IO[bytes], *, numstat: bool = False
) -> None:
    """Write a patch that `git apply` takes, of any size, or else git's line count for each file."""
    paths: set[str] = set()
    if only is not None:
        found = (
            c for c in await changes(repo, old, new, renames=True) if git.shown(c.path) == only
        )
        paths = {os.fsdecode(path) for change in found for path in (change.old_path, change.path)}
        if not paths:
            return
    # A patch keeps the user's `core.quotePath`, as their own `git diff` does.
    config = ("--literal-pathspecs", *(("-c", "core.quotePath=false") if numstat else ()))
    how = ("--numstat",) if numstat else ("-p", "--binary")
    args = (*config, "diff-tree", *_COMPARISON, *how, old, new, "--", *paths)
    await _write_diff(repo, args, into)


async def _write_diff(repo: Path, args: Sequence[str], into: IO[bytes]) -> None:
    done = await git.attempt(repo, *args, stdout=into)
    if done.code != 0:
        raise ToolFailed(f"`git diff-tree` failed in {repo}: {done.stderr}. Fix that and retry.")


def _describe(found: list[Change], output: IO[bytes], limits: Limits) -> Iterator[FileDiff]:
    output.seek(0)
    output.readline()
    room = limits.total_bytes
    for change in found:
        lines, size, counts, binary = [], 0, {b"+": 0, b"-": 0}, False
        # git shows a change of type as a deletion followed by an addition.
        for _ in range(2 if change.letter == "T" else 1):
            in_hunks = False
            while (line := output.readline()) and not line.startswith(b"diff --git "):
                in_hunks = in_hunks or line.startswith(b"@@")
                if not in_hunks:
                    binary = binary or line.startswith(b"Binary files ")
                    continue
                if line[:1] in counts:
                    counts[line[:1]] += 1
                size += len(line)
                if size <= limits.patch_bytes:
                    lines.append(line)
        fits = size <= min(limits.patch_bytes, room)
        room -= size if fits else 0
        yield {
            "path": git.shown(change.path),
            "oldPath": git.shown(change.old_path) if change.letter == "R" else None,
            "status": _STATUSES.get(change.letter, "modified"),
            "additions": counts[b"+"],
            "deletions": counts[b"-"],
            "binary": binary,
            "patch": git.shown(b"".join(lines)) if fits else "",
            "truncated": not fits,
            "submodule": change.is_submodule,
            "oldMode": None if change.letter == "A" else change.old_mode,
            "newMode": None if change.letter == "D" else change.new_mode,
        }


async def _reclassify_large_text_files(
    repo: Path, found: list[Change], listed: list[FileDiff], limits: Limits
) -> None:
    """Mark oversized text files as truncated. git reports them as binary, which hides code."""
    suspects = [(c, file) for c, file in zip(found, listed, strict=True) if file["binary"]]
    blobs = [b for c, _ in suspects for b in (c.old_object, c.new_object) if b.strip("0")]
    sizes = await git.object_sizes(repo, blobs)
    large = {blob for blob, size in sizes.items() if size > limits.file_bytes}
    unsure = [(c, file) for c, file in suspects if large & {c.old_object, c.new_object}]
    for number, (change, file) in enumerate(unsure):
        blob = change.new_object if change.new_object in large else change.old_object
        if number >= _MAX_SNIFFED or b"\0" not in await git.start_of_blob(
            repo, blob, _SNIFFED_BYTES
        ):
            file["binary"], file["truncated"] = False, True
