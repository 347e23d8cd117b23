"""A node's append-only copy of one repo's history, whose objects its sessions' clones borrow."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from shepherd.git import git
from shepherd.system.files import remove_tree, write_private

_MAX_TIPS = 200


class Cache:
    def __init__(self, path: Path) -> None:
        self.path = path

    async def open(self, object_format: str) -> list[str]:
        """Create the cache if needed, and return the latest commits that it has in full."""
        if not self.path.is_dir():
            temporary = Path(tempfile.mkdtemp(dir=self.path.parent, prefix=".new-"))
            how = ("--quiet", "--bare", "--template=", f"--object-format={object_format}")
            await git.git(temporary, "init", *how)
            await git.git(temporary, "config", "gc.auto", "0")
            try:
                temporary.rename(self.path)
            except OSError:  # Another job created it first.
                remove_tree(temporary)
        latest = ("--sort=-committerdate", f"--count={_MAX_TIPS}", "--format=%(objectname)")
        return (await git.git(self.path, "for-each-ref", *latest, "refs/have")).split()

    async def fill(self, pack: Path, refs: dict[str, str], shallow: bytes) -> None:
        if shallow:
            listing = self.path / "shallow"
            known = listing.read_bytes() if listing.exists() else b""
            write_private(listing, b"".join(sorted({*(known + shallow).splitlines(keepends=True)})))
        with pack.open("rb") as file:
            if git.objects_in(file):
                await git.git(self.path, "index-pack", "--stdin", stdin=file)
        pack.unlink()
        commands = "".join(f"update {ref} {commit}\n" for ref, commit in refs.items())
        lock_timeout = ("-c", "core.filesRefLockTimeout=10000")
        await git.git(
            self.path,
            *lock_timeout,
            "update-ref",
            "--stdin",
            stdin=commands.encode(errors="surrogateescape"),
        )

    async def pack(self, commits: Sequence[str], without: Sequence[str], into: Path) -> int:
        with into.open("wb") as file:
            await git.pack(self.path, commits, without, file)
        return into.stat().st_size
