"""Moves a branch forward without harming a checkout that has it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.text import listing, one_line
from shepherd.tools import diffs, git
from shepherd.tools.processes import Finished
from shepherd.tools.waiting import to_its_end

# Hooks may live among the repo's files, where a sandboxed agent's work could plant one.
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_OUT_OF_ROOM = re.compile("unable to write|No space left|Out of diskspace")
_UNDER_WAY = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Obstacle(NamedTuple):
    why: str
    files: list[str]


async def obstacle(repo: Path, branch: str, old: str, new: str) -> Obstacle | None:
    """Say what is in the way of a move. It takes no lock, so it can be asked again and again."""
    common = repo / await git.git(repo, "rev-parse", "--git-common-dir")
    for git_dir in (common, *common.glob("worktrees/*")):
        notes = (git_dir / name for name in _UNDER_WAY if (git_dir / name).is_file())
        if any(
            git.shown(n.read_bytes()).strip().removeprefix("refs/heads/") == branch for n in notes
        ):
            return Obstacle(f"You are rebasing or bisecting {branch}. It lands when that ends.", [])
    for checkout in await _checkouts(repo, branch):
        if files := await _in_the_way(checkout, old, new):
            return Obstacle(
                f"{checkout} has uncommitted changes to {listing(files)}. "
                "It lands once you commit, stash or undo them.",
                files,
            )
    return None


async def move(repo: Path, branch: str, old: str, new: str, why: str) -> Obstacle | None:
    """Go from ``old`` to its descendant ``new``. One git process does it, which outlives ours."""
    checkouts = await _checkouts(repo, branch)
    if len(checkouts) > 1:
        places = listing(list(map(str, checkouts)))
        return Obstacle(f"{branch} is checked out in {places}. It lands once only one has it.", [])
    if await git.commit_of(repo, f"refs/heads/{branch}") != old:
        return None
    if checkouts:
        done = await to_its_end(_fast_forward(checkouts[0], old, new, why))
    else:
        update = ("update-ref", "-m", why, f"refs/heads/{branch}", new, old)
        done = await git.attempt(repo, *NO_HOOKS, *update)
    if done.code == 0:
        return None
    said = one_line(done.stderr, 600)
    return Obstacle(
        f"git cannot move {branch} yet, and is asked again shortly. It says: {said}", []
    )


async def _fast_forward(checkout: Path, old: str, new: str, why: str) -> Finished:
    how = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
    args = ("-c", "maintenance.auto=false", "merge", *how, "--no-verify-signatures", new)
    done = await git.attempt(checkout, *NO_HOOKS, *args, env={"GIT_REFLOG_ACTION": why})
    if done.code != 0 and _OUT_OF_ROOM.search(done.stderr):
        await _take_back(checkout, old, new)
    return done


async def _take_back(checkout: Path, old: str, new: str) -> None:
    """Undo what git wrote before the disk filled, which would pass for the user's own changes."""
    for path in await _in_the_way(checkout, old, new):
        if (file := checkout / path).is_file() and not file.is_symlink():
            whole = await git.attempt(checkout, "cat-file", "--filters", f"{new}:{path}")
            if whole.code == 0 and whole.stdout.startswith(file.read_bytes()):
                file.unlink()
        await git.attempt(checkout, "checkout-index", "--quiet", "--", path)  # Only if it is gone.


async def _checkouts(repo: Path, branch: str) -> list[Path]:
    entries = (await git.git(repo, "worktree", "list", "--porcelain", "-z")).split("\0\0")
    having = (e.split("\0") for e in entries if f"branch refs/heads/{branch}" in e.split("\0"))
    return [path for e in having if (path := Path(e[0].removeprefix("worktree "))).is_dir()]


async def _in_the_way(checkout: Path, old: str, new: str) -> list[str]:
    wanted = {git.shown(c.path): c.new_object for c in await diffs.changes(checkout, old, new)}
    folders = {str(folder) for path in wanted for folder in Path(path).parents}
    how = ("--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
    found = []
    for entry in git.shown((await git.attempt(checkout, "status", *how)).stdout).split("\0"):
        *about, path = entry.split(" ", {"1": 8, "u": 10}.get(entry[:1], 1))
        # A move that was cut short has staged the file as it will be.
        if about[:1] == ["1"] and about[1][1] == "." and about[7] == wanted.get(path):
            continue
        above = (str(folder) for folder in Path(path).parents)
        if path and (path in wanted or path in folders or any(f in wanted for f in above)):
            found.append(path)
    return found
