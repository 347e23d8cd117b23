"""The refs under `refs/shepherd/` that keep a session's, task's or landing's commits in a repo."""

import re
from collections.abc import Collection
from pathlib import Path

from shepherd.tools import git

_PIN = re.compile(r"refs/shepherd/[^/]+/([^/]+)(?:/.*)?")


def owner_of(ref: str) -> str | None:
    found = _PIN.fullmatch(ref)
    return found[1] if found else None


async def by_owner(repo: Path) -> dict[str, dict[str, str]]:
    """Return each owner's refs, and what they point at. Raises ToolFailed."""
    listed = await git.git(
        repo, "for-each-ref", "--format=%(objectname) %(refname)", "refs/shepherd"
    )
    owners: dict[str, dict[str, str]] = {}
    for line in filter(None, listed.split("\n")):
        commit, ref = line.split(" ", 1)
        if owner := owner_of(ref):
            owners.setdefault(owner, {})[ref] = commit
    return owners


async def remove(repo: Path, owner_ids: Collection[str]) -> None:
    """A repo that is gone has no pins to remove."""
    if not owner_ids or not (repo / ".git").exists():
        return
    patterns = [f"refs/shepherd/*/{key}{rest}" for key in owner_ids for rest in ("", "/*")]
    orders = await git.git(repo, "for-each-ref", "--format=delete %(refname)", *patterns)
    if orders:
        await git.git(repo, "update-ref", "--no-deref", "--stdin", stdin=f"{orders}\n".encode())
