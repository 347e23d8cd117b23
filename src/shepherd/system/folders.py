"""Reads files from a folder that an agent may be able to write."""

import os
import stat
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Folder(NamedTuple):
    """A folder to read from. If a sandboxed agent can write to it, no symlink is followed."""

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
