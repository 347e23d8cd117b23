"""Reads the commit in which `snapshot_script.Refs` has kept a clone's branches, tags and stashes.

Its parents are their commits. Its file `refs` has a line `OBJECT NAME` for each ref, `stash` has
a line `COMMIT MESSAGE` for each stash from the newest on, and `tags/` has the annotated tags.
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
    """The agent may have written any of it, so what git refuses is passed over."""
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


async def has_work_beyond(repo: Path, kept: str, known: Sequence[str]) -> bool:
    """Say whether a ref or stash has commits that neither these nor the repo's tags hold."""
    beyond = ("--ignore-missing", "-1", f"{kept}^@", "--not", "--tags", *known, "--")
    return bool(await git.git(repo, "rev-list", *beyond))


async def _lines(repo: Path, kept: str, name: str) -> list[tuple[str, str]]:
    return _LINE.findall(os.fsdecode(await git.file_at(repo, kept, name) or b""))
