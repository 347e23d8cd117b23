"""Fast-forwards a branch without damaging a checkout that has it checked out."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.domain.text import listing, one_line, without_passwords
from shepherd.git import copied_changes, diffs, fast_forward_script, git
from shepherd.system import processes
from shepherd.system.waiting import run_to_completion

# Hooks may live among the repo's files, where a sandboxed agent's work could plant one.
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_PATHS_PER_CALL = 200
_IN_PROGRESS_FILES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Obstacle(NamedTuple):
    why: str
    files: list[str]


async def obstacle(
    repo: Path, branch: str, old: str, new: str, copied: str | None = None
) -> Obstacle | None:
    """Return what blocks the fast-forward, if anything. This takes no lock, so it can be polled.

    ``copied`` is a snapshot of the uncommitted changes that the work started from. Those are not
    in the way, as long as the checkout has them unchanged.
    """
    common = await git.common_dir(repo)
    for git_dir in (common, *common.glob("worktrees/*")):
        files_there = filter(Path.is_file, (git_dir / name for name in _IN_PROGRESS_FILES))
        refs = {git.shown(file.read_bytes()).strip() for file in files_there}
        if refs & {branch, f"refs/heads/{branch}"}:
            return Obstacle(f"You are rebasing or bisecting {branch}. It lands when that ends.", [])
    for checkout in await _checkouts(repo, branch):
        files = await _blocking_files(checkout, old, new)
        if files and (same := await copied_changes.superseded(checkout, copied, old, new)):
            files = sorted(set(files).difference(same.paths))
        # The user may have switched branches since the checkouts were listed.
        if files and await git.current_branch(checkout) == branch:
            return Obstacle(
                f"{checkout} has uncommitted changes to {listing(files)}. "
                "It lands once you commit, stash or undo them.",
                files,
            )
    return None


async def superseded_files(
    repo: Path, branch: str, old: str, new: str, copied: str | None
) -> list[str]:
    """List the files whose uncommitted changes `move` would replace with the landed ones."""
    for checkout in await _checkouts(repo, branch) if copied else ():
        if same := await copied_changes.superseded(checkout, copied, old, new):
            return same.paths
    return []


async def move(
    repo: Path, branch: str, old: str, new: str, why: str, copied: str | None = None
) -> Obstacle | None:
    """Fast-forward from ``old`` to ``new``, unless the branch has moved in the meantime.

    Raises ToolFailed if a file cannot be written, and leaves the checkout unchanged.
    """
    checkouts, ref = await _checkouts(repo, branch), f"refs/heads/{branch}"
    if len(checkouts) > 1:
        places = listing(list(map(str, checkouts)))
        return Obstacle(f"{branch} is checked out in {places}. It lands once only one has it.", [])
    if await git.commit_of(repo, ref) != old:
        return None
    order = {"repo": str(repo), "checkouts": list(map(str, [repo, *checkouts]))}
    if checkouts and (same := await copied_changes.superseded(checkouts[0], copied, old, new)):
        order["present"] = same.tree
    asked = json.dumps(order | {"ref": ref, "old": old, "new": new, "reason": why}).encode()
    argv = [sys.executable, "-P", fast_forward_script.__file__]
    # The script needs the server's libraries, which a project's Python variables would hide.
    env = {name: value for name, value in git.environment().items() if not _is_for_python(name)}
    env |= {name: value for name, value in os.environ.items() if _is_for_python(name)}
    done = await run_to_completion(
        processes.run(argv, env=env, stdin=asked, timeout_s=git.TIMEOUT_S)
    )
    stderr = one_line(without_passwords(done.stderr), 600)
    if done.code not in (0, fast_forward_script.TRY_LATER):
        raise ToolFailed(
            f"git could not update your checkout, so that and your {branch} stay as they were. "
            f"It says: {stderr}"
        )
    if done.code == 0 or await git.commit_of(repo, ref) != old:
        return None
    return Obstacle(
        f"git cannot move {branch} yet, and is asked again shortly. It says: {stderr}", []
    )


async def _checkouts(repo: Path, branch: str) -> list[Path]:
    listed = await git.git(repo, "worktree", "list", "--porcelain", "-z")
    found = []
    for number, entry in enumerate(listed.split("\0\0")):
        first, *about = entry.split("\0")
        if f"branch refs/heads/{branch}" in about:
            path = Path(first.removeprefix("worktree "))
            found.append(path if number else await _main_checkout(repo, path, branch))
    return [path for path in found if path.is_dir()]


async def _main_checkout(repo: Path, listed: Path, branch: str) -> Path:
    """git lists the git folder in its place if that is elsewhere, as it is for a submodule."""
    folders = await git.git(repo, "rev-parse", "--git-dir", "--git-common-dir")
    if len({(repo / folder).resolve() for folder in folders.split("\n")}) == 1:
        return repo
    if top := await git.ask(listed, "rev-parse", "--show-toplevel"):
        return Path(top)
    raise ToolFailed(
        f"{branch} is checked out in the main checkout of {listed}, and git does not record where "
        'that is. Run `git config core.worktree "$PWD"` in that checkout, then land again.'
    )


async def _blocking_files(checkout: Path, old: str, new: str) -> list[str]:
    changes = await diffs.changes(checkout, old, new)
    wanted = {git.shown(change.path): change.new_object for change in changes}
    folders = {str(folder) for path in wanted for folder in Path(path).parents}
    how = ("--porcelain=v2", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    found = []
    for entry in git.shown((await git.attempt(checkout, "status", *how)).stdout).split("\0"):
        *about, path = entry.split(" ", {"1": 8, "u": 10}.get(entry[:1], 1))
        # An interrupted fast-forward has already staged the new version of this file.
        if about[:1] == ["1"] and about[1][1] == "." and about[7] == wanted.get(path):
            continue
        above = (str(folder) for folder in Path(path).parents)
        if path and (path in wanted or path in folders or any(f in wanted for f in above)):
            found.append(path)
    added = [os.fsdecode(c.path) for c in changes if c.letter == "A" and not c.is_submodule]
    return list(dict.fromkeys([*found, *await _untracked_at(checkout, added)]))


async def _untracked_at(checkout: Path, paths: list[str]) -> list[str]:
    """List the untracked files that block these paths. git would overwrite ignored ones."""

    def taken() -> list[str]:
        above = {folder for path in paths for folder in Path(path).parents[:-1]}
        files = (f for f in above if (checkout / f).is_symlink() or (checkout / f).is_file())
        return [*(path for path in paths if os.path.lexists(checkout / path)), *map(str, files)]

    there = await asyncio.to_thread(taken)
    others = ("--literal-pathspecs", "ls-files", "-z", "--others", "--")
    listed = b""
    for start in range(0, len(there), _PATHS_PER_CALL):
        listed += await git.output(checkout, *others, *there[start : start + _PATHS_PER_CALL])
    return git.split_paths(git.shown(listed))


def _is_for_python(name: str) -> bool:
    return name.startswith("PYTHON")
