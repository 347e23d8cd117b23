"""Detects that a branch may have moved, without running git each time."""

from contextlib import suppress
from pathlib import Path

from shepherd.git import git


class BranchWatch:
    def __init__(self, repo: Path, branch: str) -> None:
        self._repo, self._branch = repo, branch
        self._files: list[Path] = []
        self._stamps: list[object] = []

    async def may_have_moved(self) -> bool:
        """Return whether a file that can store the branch's ref changed since the last call."""
        if not self._files:
            common = await git.common_dir(self._repo)
            loose = (f"refs/{kind}/{self._branch}" for kind in ("heads", "remotes"))
            self._files = [common / n for n in (*loose, "packed-refs", "reftable/tables.list")]
        before, self._stamps = self._stamps, list(map(_stamp_of, self._files))
        return self._stamps != before


def _stamp_of(path: Path) -> object:
    with suppress(OSError):
        about = path.stat()
        return about.st_ino, about.st_mtime_ns
    return None
