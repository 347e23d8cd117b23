"""Prefetches the objects that a partial clone lacks, because git in a sandbox cannot fetch them."""

from collections.abc import Collection
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.text import one_line, without_passwords
from shepherd.git import git


async def promisor_remote(repo: Path) -> str | None:
    """Name the remote that a partial clone fetches its missing objects from."""
    listed = await git.ask(repo, "config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$")
    for line in (listed or "").split("\n"):
        if line.endswith(".promisor true"):
            return line.removeprefix("remote.").removesuffix(".promisor true")
    return await git.ask(repo, "config", "extensions.partialClone")


async def fetch_trees(repo: Path, commit: str) -> None:
    # git fetches each missing tree as it reads it.
    await git.git(repo, "ls-tree", "-r", "-d", commit)


async def fetch_blobs(repo: Path, remote: str, commit: str, blobs: Collection[str]) -> None:
    """Fetch, in one request, those of a commit's blobs that the repo lacks."""
    how = ("--objects", "--no-object-names", "--missing=print", "--no-walk")
    listed = (await git.git(repo, "rev-list", *how, commit)).split("\n")
    missing = [line[1:] for line in listed if line.startswith("?") and line[1:] in blobs]
    if not missing:
        return
    done = await git.attempt(
        repo,
        *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags"),
        *("--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance"),
        *("--filter=blob:none", "--stdin", "--", remote),
        stdin=git.join_lines(missing),
    )
    if done.code != 0:
        raise ToolFailed(
            f"{repo} is a partial clone, and `{remote}` did not send the files that it lacks. "
            f"Check that you can reach it. It says: {one_line(without_passwords(done.stderr), 600)}"
        )


async def fetch_changes(repo: Path, old: str, new: str) -> None:
    """Try to fetch the objects needed to merge ``new`` into work that began at ``old``."""
    if await promisor_remote(repo):
        await git.attempt(repo, "diff-tree", "-r", "--shortstat", old, new)
