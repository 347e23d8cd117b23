"""Finds the base of an existing branch, and the commit at which it left that base."""

from pathlib import Path

from shepherd.domain.errors import BadInput
from shepherd.git import git

_USUAL_BASES = ("main", "master", "trunk", "develop", "dev")


async def main_branches(repo: Path, remote: str) -> list[str]:
    """List the names that the repo's main branches may have, with the remote's default first."""
    default = await git.ask(repo, "symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD")
    names = [default.removeprefix(f"refs/remotes/{remote}/")] if default else []
    return [*names, *_USUAL_BASES]


async def closest(repo: Path, remote: str, branch: str, commit: str) -> str:
    """Choose among the repo's main branches the one that the branch has the fewest commits over.

    The checked-out branch also counts if the branch was made on top of it.
    """
    names, current = await main_branches(repo, remote), await git.current_branch(repo) or ""
    if current in names:
        names.insert(0, current)
    elif await git.is_ancestor(repo, f"refs/heads/{current}", commit):
        names += [] if await git.commit_of(repo, "HEAD") == commit else [current]
    ahead: dict[str, int] = {}
    for name in dict.fromkeys(names):
        if name != branch and (base := await local_or_remote(repo, remote, name)):
            count = ("rev-list", "--count", commit, "--not", *await tips(repo, remote, base), "--")
            ahead[base] = int(await git.git(repo, *count))
    if ahead:
        return min(ahead, key=ahead.__getitem__)
    if current not in ("", branch):
        return current
    raise BadInput(f"It is not clear which branch {branch} is based on. Name it with `--base`.")


async def local_or_remote(repo: Path, remote: str, name: str) -> str | None:
    """Prefer the local branch, because work can land only on that."""
    if await git.commit_of(repo, f"refs/heads/{name}"):
        return name
    is_known = await git.commit_of(repo, f"refs/remotes/{remote}/{name}")
    return f"{remote}/{name}" if is_known else None


async def tips(repo: Path, remote: str, base: str) -> list[str]:
    """Return the base's commit, and that of its copy on the remote, which may be ahead."""
    own = await git.commit_of(repo, f"refs/heads/{base}") or await git.commit_of(repo, base)
    return list(filter(None, (own, await git.commit_of(repo, f"refs/remotes/{remote}/{base}"))))


async def fork_point(repo: Path, remote: str, base: str, commit: str, label: str) -> str:
    if found := await git.ask(repo, "merge-base", commit, *await tips(repo, remote, base)):
        return found
    raise BadInput(
        f"{label} shares no history with {base}. Name its base with `--base`, or run "
        "`git fetch --unshallow` if this is a shallow clone."
    )
