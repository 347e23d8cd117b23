"""Reads and writes files in a folder that an agent may be able to write."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Folder(NamedTuple):
    """If a sandboxed agent can write to the folder, no symlink is followed."""

    path: Path
    sandboxed: bool = False
    subfolder: str = ""  # Names are relative to this, and its links are not followed either.

    def size(self, name: str) -> int | None:
        try:
            with self.open(name) as file:
                return os.fstat(file.fileno()).st_size
        except OSError:
            return None

    def open(self, name: str) -> BinaryIO:
        """Open a regular file. Raises OSError for anything else, such as a pipe that would hang."""
        flags = os.O_RDONLY | os.O_NONBLOCK | (os.O_NOFOLLOW if self.sandboxed else 0)
        descriptor = os.open(self.path, os.O_RDONLY)
        for part in filter(None, f"{self.subfolder}/{name}".split("/")):
            parent = descriptor
            try:
                descriptor = os.open(part, flags, dir_fd=parent)
            finally:
                os.close(parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(f"{name} is no plain file")
        return os.fdopen(descriptor, "rb")

    @contextmanager
    def replacing(self, name: str) -> Iterator[BinaryIO]:
        """Write a private file, which gets its name only if the block succeeds."""
        *folders, last = filter(None, f"{self.subfolder}/{name}".split("/"))
        flags = os.O_RDONLY | os.O_DIRECTORY | (os.O_NOFOLLOW if self.sandboxed else 0)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder, temporary = os.open(self.path, os.O_RDONLY), f".{os.urandom(8).hex()}"
        try:
            for part in folders:
                with suppress(FileExistsError):
                    os.mkdir(part, 0o700, dir_fd=folder)
                parent, folder = folder, os.open(part, flags, dir_fd=folder)
                os.close(parent)
            new = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with os.fdopen(new, "wb") as file:
                yield file
            os.replace(temporary, last, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)
            os.close(folder)
