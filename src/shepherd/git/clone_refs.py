"""Reads the commit in which `snapshot_script.Refs` saved a clone's branches, tags and stashes.

The commit's parents are the commits that they point at. Its file `refs` has a line `OBJECT NAME`
for each ref, `stash` has a line `COMMIT MESSAGE` for each stash, newest first, and `tags/` has the
annotated tags.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.git import git
from shepherd.git.checkouts import Checkout

_LINE = re.compile(r"^([0-9a-f]{40,64}) ([^\0\n]*)$", re.MULTILINE)


async def restore(repo: Path, kept: str, clone: Checkout) -> None:
    """Recreate the saved refs. The agent may have forged them, so those git rejects are skipped."""
    for target, name in await _lines(repo, kept, "refs"):
        with suppress(ToolFailed):
            if tag := await git.file_at(repo, kept, f"tags/{target}"):
                await clone.git("hash-object", "-w", "-t", "tag", "--stdin", stdin=tag)
            if name.startswith("refs/"):
                await clone.git("update-ref", "--no-deref", name, target)
    for commit, message in reversed(await _lines(repo, kept, "stash")):
        with suppress(ToolFailed):
            how = ("--create-reflog", "-m", message.strip() or "Stash")
            await clone.git("update-ref", *how, "refs/stash", commit)


async def has_unreachable_work(repo: Path, kept: str, known: Sequence[str]) -> bool:
    """Return whether a ref or stash has commits unreachable from ``known`` and the repo's tags."""
    beyond = ("--ignore-missing", "-1", f"{kept}^@", "--not", "--tags", *known, "--")
    return bool(await git.git(repo, "rev-list", *beyond))


async def _lines(repo: Path, kept: str, name: str) -> list[tuple[str, str]]:
    return _LINE.findall(os.fsdecode(await git.file_at(repo, kept, name) or b""))
