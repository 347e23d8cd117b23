"""Finds the git hooks of the user's checkout, and runs those that guard a branch or a push."""

import base64
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.git import git

MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
COMMIT_HOOKS = ("pre-commit", "pre-merge-commit", *MESSAGE_HOOKS)
_LANDING_HOOKS = (*COMMIT_HOOKS, "reference-transaction", "pre-push")
_HUSKY = "_"  # The ignored folder of husky's launchers. The scripts that they run are beside it.
_MAX_COPIED_BYTES = 32 * 2**20
_ABORTED_BY_HOOK = re.compile("aborted by .*hook")

# For each path, its content in base64 and its mode, or None if it must not exist.
Files = dict[str, tuple[str, int] | None]


class HookRefused(WrongState):
    def __init__(self, hook: str, why: str, output: str) -> None:
        super().__init__(why)
        self.hook, self.output = hook, output


class Installed(NamedTuple):
    repo: Path
    folder: Path
    names: tuple[str, ...]  # Only those that a landing can run.

    @property
    def for_commits(self) -> list[str]:
        return [name for name in self.names if name in COMMIT_HOOKS]

    async def for_scratch(self, base: str, *, sandboxed: bool) -> tuple[str, Files]:
        """Return the hooks' folder for a scratch checkout, and the files to write there first.

        Hooks that the repo tracks keep their path, since they find other scripts relative to it.
        The user's copies replace those of the work.
        """
        repo, folder = self.repo.resolve(), self.folder
        top = folder.parent if folder.name == _HUSKY else folder
        is_in_tree = top.is_relative_to(repo) and ".git" not in top.relative_to(repo).parts
        place = top.relative_to(repo) if is_in_tree else Path(".git/hooks")
        is_tracked = is_in_tree and bool(await git.ask(repo, "ls-tree", base, "--", str(place)))
        if not (is_tracked or sandboxed):
            return str(folder), {}
        files: Files = dict.fromkeys(str(place / name) for name in COMMIT_HOOKS)
        copied = list(_needed_files(top, with_helpers=not is_tracked))
        if sum(path.stat().st_size for path in copied) > _MAX_COPIED_BYTES:
            raise ToolFailed(
                f"The git hooks in {top} are too large to copy into a scratch checkout. Have them "
                "call a program on your PATH, or skip them with `shepherd land --no-verify`."
            )
        for path in copied:
            content = base64.b64encode(path.read_bytes()).decode()
            files[str(place / path.relative_to(top))] = content, path.stat().st_mode & 0o777
        return str(place / folder.relative_to(top)), files


async def installed(repo: Path) -> Installed:
    folder = (repo / await git.git(repo, "rev-parse", "--git-path", "hooks")).resolve()
    # husky has a launcher for every hook, whether or not the repo has a script for it.
    is_husky = folder.name == _HUSKY and (folder / "h").is_file()
    names = (
        name
        for name in _LANDING_HOOKS
        if os.access(folder / name, os.X_OK) and (not is_husky or (folder.parent / name).is_file())
    )
    return Installed(repo, folder, tuple(names))


async def check_ref_update(repo: Path, branch: str, old: str, new: str) -> bool:
    """Ask the `reference-transaction` hook about a move, in a transaction that is then aborted.

    The real move runs no hook, because by then the checkout has the work's files. Return False if
    git could not lock the branch at ``old``. Raises HookRefused.
    """
    steps = ("start", f"update refs/heads/{branch} {new} {old}", "prepare", "abort")
    done = await git.attempt(repo, "update-ref", "--stdin", stdin=git.join_lines(steps))
    if done.code != 0 and _ABORTED_BY_HOOK.search(done.stderr):
        why = f"The git hook `reference-transaction` does not let {branch} move."
        raise HookRefused("reference-transaction", why, done.stderr)
    return done.code == 0


def _needed_files(folder: Path, *, with_helpers: bool) -> Iterator[Path]:
    """List what the commit hooks consist of. Other files may hold secrets, so they stay behind."""
    for entry in folder.iterdir():
        is_hook = entry.name.partition(".")[0] in COMMIT_HOOKS and entry.suffix != ".sample"
        if is_hook or entry.name == _HUSKY or (with_helpers and entry.suffix == ".sh"):
            yield from filter(Path.is_file, entry.rglob("*") if entry.is_dir() else [entry])
