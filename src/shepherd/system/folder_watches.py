"""Proves with Linux's inotify that nothing in some folders has changed.

The kernel queues an event before the call that caused it returns, and the queue is read for each
question. So an answer covers every earlier change, which a watcher with a thread of its own, or
with macOS's delayed events, could not promise.
"""

import os
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

MAX_FOLDERS = 5_000  # For each watch.
# The kernel's limit is for all of the user's programs, and editors and dev servers need it too.
_SHARE_OF_LIMIT = 0.25
_LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")
# On any other, such as NFS or a folder shared with a virtual machine, a change may have no event.
_LOCAL_FILE_SYSTEMS = {
    "bcachefs",
    "btrfs",
    "ext3",
    "ext4",
    "f2fs",
    "overlay",
    "tmpfs",
    "xfs",
    "zfs",
}
_COARSEST_CLOCK_NS = 1_100_000_000  # Some file systems store whole seconds.


class CannotWatch(Exception):
    pass


class JustChanged(CannotWatch):
    """Something has changed so lately that its timestamp proves nothing. Try again soon."""


@dataclass(eq=False)
class Watch:
    """``ignored`` has the paths of files, and of folders with a final slash, that do not count."""

    ignored: Collection[str] = ()
    # What was read since this time, to decide what the watch covers, must still be true.
    since_ns: int = field(default_factory=time.time_ns)
    saw_event: bool = False
    descriptors: list[int] = field(default_factory=list)
    stamps: dict[str, object] = field(default_factory=dict)


class FolderWatches:
    """All watches share one inotify instance, because a user may have only 128."""

    def __init__(self) -> None:
        self._inotify: Any = None
        self._flags: Any = None
        self._max_folders = 0.0
        self._opening = threading.Lock()
        self._folders: dict[int, tuple[Watch, str]] = {}  # By watch descriptor.

    def require_support(self, folder: str) -> None:
        """Raise CannotWatch unless the kernel reports every change in this folder."""
        self._open()
        _require_local(folder)

    def add_files(self, watch: Watch, paths: Iterable[str]) -> None:
        """Cover single files, which need not exist. They are compared at each question."""
        for path in paths:
            if stamp := _stamp(path):
                _require_older(watch, path, stamp[0])
            watch.stamps[path] = stamp

    def add_tree(self, watch: Watch, root: str, *, rule_file: str = "") -> list[str]:
        """Cover a folder and all below it, following no link, and return the folders. This blocks.

        Files named ``rule_file`` decide what is ignored, so they must be older than the watch.
        Call `require_support` first. After CannotWatch or OSError, the watch must be closed.
        """
        device, folders = os.lstat(root).st_dev, [f"{root}/"]
        for folder in folders:
            self._add_folder(watch, folder)  # Before it is listed, so that no new folder is missed.
            if (about := os.lstat(folder)).st_dev != device:
                raise CannotWatch(f"{folder} is on another file system")
            _require_older(watch, folder, about.st_ctime_ns)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        if (below := f"{entry.path}/") not in watch.ignored:
                            folders.append(below)
                    elif entry.name == rule_file:
                        _require_older(watch, entry.path, os.lstat(entry).st_ctime_ns)
        return folders

    def has_changed(self, watch: Watch) -> bool:
        """Say whether anything may have changed since the watch began."""
        self._read_events()
        return watch.saw_event or any(_stamp(path) != was for path, was in watch.stamps.items())

    def close(self, watch: Watch) -> None:
        watch.saw_event = True
        while watch.descriptors:
            descriptor = watch.descriptors.pop()
            if self._folders.get(descriptor, (None,))[0] is watch:
                del self._folders[descriptor]
                with suppress(OSError):  # The folder has been deleted.
                    self._inotify.rm_watch(descriptor)
        self._read_events()  # Each removal is an event, and they must not fill the queue.

    def _open(self) -> None:
        with self._opening:
            if self._inotify is None:
                try:
                    self._max_folders = int(_LIMIT_FILE.read_text()) * _SHARE_OF_LIMIT
                    from inotify_simple import INotify, flags
                except (OSError, ImportError) as error:  # Neither exists outside Linux.
                    raise CannotWatch(f"there is no inotify: {error}") from None
                self._flags, self._inotify = flags, INotify(nonblocking=True)

    def _add_folder(self, watch: Watch, folder: str) -> None:
        if len(watch.descriptors) >= MAX_FOLDERS or len(self._folders) >= self._max_folders:
            raise CannotWatch("there are too many folders")
        if watch.saw_event:  # It may also have been closed by another thread.
            raise JustChanged(f"a folder above or beside {folder} has just changed")
        flags = self._flags
        # A write to a mapped file has no event of its own, but closing that file has.
        writes = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE
        moves = flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF
        how = flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK
        descriptor = self._inotify.add_watch(folder.removesuffix("/"), writes | moves | how)
        if earlier := self._folders.get(descriptor):  # A folder can report to only one watch.
            earlier[0].saw_event = True
        self._folders[descriptor] = watch, folder
        watch.descriptors.append(descriptor)

    def _read_events(self) -> None:
        for event in self._inotify.read(timeout=0) if self._inotify else ():
            if event.mask & self._flags.Q_OVERFLOW:
                for watch, _ in list(self._folders.values()):
                    watch.saw_event = True
            elif known := self._folders.get(event.wd):
                watch, folder = known
                path = folder + event.name + ("/" if event.mask & self._flags.ISDIR else "")
                watch.saw_event |= path not in watch.ignored


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        about = os.stat(path)  # noqa: PTH116 - It is asked often, and pathlib doubles its cost.
    except OSError:
        return None
    return about.st_ctime_ns, about.st_ino


def _require_older(watch: Watch, path: str, changed_ns: int) -> None:
    if changed_ns > watch.since_ns - _COARSEST_CLOCK_NS:
        raise JustChanged(f"{path} has just changed")


def _require_local(folder: str) -> None:
    real = os.path.join(os.path.realpath(folder), "")  # noqa: PTH118
    kinds = {mount.mountpoint.rstrip("/"): mount.fstype for mount in psutil.disk_partitions(True)}
    nearest = max((point for point in kinds if real.startswith(f"{point}/")), key=len, default="")
    if (kind := kinds.get(nearest)) not in _LOCAL_FILE_SYSTEMS:
        raise CannotWatch(f"{folder} is on a file system of the kind {kind}")
