"""Finds what `setup` has read and written in a checkout, from the times of its files.

These functions block. They follow no symlink, because a sandbox may have written the folder.
"""

import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from msgspec import Struct

_UNREAD = 0  # An access time before the last change, so that `relatime` records the next read.


class Trace(Struct):
    """The paths are relative to the checkout, whose own path is `.`."""

    read: set[str] = set()
    listed: set[str] = set()  # The folders whose entries were read.
    unlisted: set[str] = set()  # The other folders.
    written: set[str] = set()  # A new folder stands for all that is in it.
    deleted: set[str] = set()

    def affected_by(self, changes: Mapping[str, str]) -> list[str]:
        """Return the paths that could change the outcome. Each comes with git's letter."""
        above_written = {str(up) for path in self.written for up in PurePosixPath(path).parents}

        def matters(letter: str, path: str) -> bool:
            folders = list(map(str, PurePosixPath(path).parents))
            if path in self.read or path in above_written:
                return True
            if not self.written.isdisjoint([path, *folders]):
                return True
            known = (each for each in folders if each in self.listed or each in self.unlisted)
            return letter != "M" and next(known, None) in self.listed

        return [path for path, letter in changes.items() if matters(letter, path)]

    def why_not_reusable(self, *, sandboxed: bool) -> str | None:
        """Say why a copy of the written files could not stand in for a run."""
        if self.deleted:
            return "it deletes files of the repo"
        if ".gitmodules" in self.read:
            return "it uses submodules"
        if not (self.written or sandboxed):
            return "it writes nothing in the checkout"
        return None


def records_reads(folder: Path) -> bool:
    """Say whether this file system keeps access times, for both files and folders."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        probe = Path(name, "probe")
        probe.write_bytes(b"probe")
        for path in (probe, probe.parent):
            _mark_unread(path)
        for path in probe.parent.iterdir():
            path.read_bytes()
        return all(path.stat().st_atime_ns != _UNREAD for path in (probe, probe.parent))


def begin(checkout: Path) -> dict[str, os.stat_result]:
    """Mark everything as unread, and return what `finish` compares with."""
    before, left = {}, ["."]
    while left:
        path = checkout / (name := left.pop())
        if stat.S_ISDIR(path.lstat().st_mode):
            left += _entries(checkout, name)
        _mark_unread(path)
        before[name] = path.lstat()
    return before


def finish(checkout: Path, before: dict[str, os.stat_result]) -> Trace:
    trace, left = Trace(deleted=set(before)), ["."]
    while left:
        name = left.pop()
        old, new = before.get(name), (checkout / name).lstat()
        if old is None:
            trace.written.add(name)
        elif stat.S_IFMT(old.st_mode) == stat.S_IFMT(new.st_mode):
            trace.deleted.remove(name)
            was_read = new.st_atime_ns != _UNREAD
            if stat.S_ISDIR(new.st_mode):
                (trace.listed if was_read else trace.unlisted).add(name)
                left += _entries(checkout, name)
            elif (new.st_ino, new.st_ctime_ns) != (old.st_ino, old.st_ctime_ns):
                trace.written.add(name)
            elif was_read:
                trace.read.add(name)
    return trace


def _entries(checkout: Path, folder: str) -> list[str]:
    names = (str(PurePosixPath(folder, entry.name)) for entry in (checkout / folder).iterdir())
    return [name for name in names if name != ".git"]


def _mark_unread(path: Path) -> None:
    os.utime(path, ns=(_UNREAD, path.lstat().st_mtime_ns), follow_symlinks=False)
