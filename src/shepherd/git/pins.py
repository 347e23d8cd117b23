"""The refs under `refs/shepherd/` that protect a session's, task's or landing's commits from gc."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from shepherd.git import git

_PIN = re.compile(r"refs/shepherd/[^/]+/([^/]+)(?:/.*)?")
_WORTH_FREEING_BYTES = 2**20


def owner_of(ref: str) -> str | None:
    found = _PIN.fullmatch(ref)
    return found[1] if found else None


async def listed(repo: Path) -> dict[str, str]:
    """Return each pin's ref, and what it points at. Raises ToolFailed."""
    refs = await git.refs(repo, "refs/shepherd")
    return {ref: commit for ref, commit in refs.items() if owner_of(ref)}


async def owners(repo: Path) -> set[str]:
    return {owner for ref in await listed(repo) if (owner := owner_of(ref))}


async def remove(repo: Path, owner_id: str) -> None:
    """Delete an owner's refs. Do nothing if the repo no longer exists."""
    if git.is_gone(repo):
        return
    patterns = (f"refs/shepherd/*/{owner_id}", f"refs/shepherd/*/{owner_id}/*")
    commands = await git.git(repo, "for-each-ref", "--format=delete %(refname)", *patterns)
    if commands:
        await git.git(repo, "update-ref", "--no-deref", "--stdin", stdin=f"{commands}\n".encode())


async def remove_and_free(repo: Path, owner_id: str, unused_since_ms: int) -> None:
    """Remove an owner's refs, and the loose objects that only they made reachable.

    `git gc` would take two weeks to free them, and `git prune` would also delete the user's own
    unreachable objects, such as a dropped stash. An object that has been written again since
    ``unused_since_ms`` stays, because another snapshot may be about to use it.
    """
    if git.is_gone(repo):
        return
    refs = [ref for ref in await listed(repo) if owner_of(ref) == owner_id]
    earlier = await git.ask(repo, "rev-list", "--walk-reflogs", *refs, "--") if refs else None
    tips = git.join_lines([*refs, *(earlier or "").split()])
    how = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
    own = (await git.git(repo, "rev-list", *how, "--not", "--branches", stdin=tips)).split()
    await remove(repo, owner_id)
    objects = repo / await git.git(repo, "rev-parse", "--git-path", "objects")

    def loose_sizes(names: Iterable[str]) -> dict[Path, int]:
        sizes = {}
        for path in (objects / name[:2] / name[2:] for name in names):
            with suppress(OSError):
                if (about := path.stat()).st_mtime * 1_000 <= unused_since_ms:
                    sizes[path] = about.st_blocks * 512
        return sizes

    def delete(names: Iterable[str]) -> None:
        for path in loose_sizes(names):
            path.unlink(missing_ok=True)

    # Finding what is unreachable reads the whole repo, which is not worth it for a few files.
    if sum((await asyncio.to_thread(loose_sizes, own)).values()) >= _WORTH_FREEING_BYTES:
        unreachable = await git.ask(repo, "prune", "--dry-run", "--expire=now") or ""
        await asyncio.to_thread(delete, set(own).intersection(unreachable.split()))
