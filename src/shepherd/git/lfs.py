"""Reads Git LFS pointers, and stores and uploads the content that they point at."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, NamedTuple

from shepherd.git import git
from shepherd.git.filtered_files import FilteredFile

DRIVER = "lfs"
POINTER_START = b"version https://git-lfs.github.com/spec/"
_MAX_POINTER_BYTES = 1_024
_POINTER = re.compile(rb"version \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n?")


class Pointer(NamedTuple):
    oid: str
    size: int

    @property
    def path(self) -> str:
        """The content's path, relative to the LFS store."""
        return f"objects/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


async def store_of(repo: Path) -> Path:
    storage = await git.ask(repo, "config", "lfs.storage") or "lfs"
    return (await git.common_dir(repo) / storage).resolve()


async def pointers_among(repo: Path, files: Iterable[FilteredFile]) -> dict[str, Pointer]:
    """Map the blob of each LFS file that is a pointer to that pointer."""
    blobs = [file.blob for file in files if file.driver == DRIVER]
    small = await git.read_objects(repo, blobs, max_bytes=_MAX_POINTER_BYTES)
    matches = {blob: _POINTER.fullmatch(content) for blob, content in small.items()}
    return {blob: Pointer(m[1].decode(), int(m[2])) for blob, m in matches.items() if m}


async def add_to_store(repo: Path, content: IO[bytes]) -> None:
    """Store content under the hash that git-lfs computes, so that it cannot pose as another's."""
    await git.git(repo, "lfs", "clean", stdin=content)


def push_arguments(remote: str, oids: Collection[str]) -> list[list[str]]:
    """Return git commands that upload this content. Otherwise only a `pre-push` hook would."""
    ordered = sorted(oids)
    batches = (ordered[start : start + 1_000] for start in range(0, len(ordered), 1_000))
    return [["lfs", "push", "--object-id", "--", remote, *batch] for batch in batches]
