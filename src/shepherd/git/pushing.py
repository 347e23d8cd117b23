"""Pushes a landing to a remote with the user's own credentials, and never by force."""

import re
from pathlib import Path

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.text import one_line, without_passwords
from shepherd.git import git, lfs, publishing
from shepherd.git.branches import NO_HOOKS
from shepherd.git.hooks import HookRefused
from shepherd.system.processes import Finished

_REJECTED = re.compile(r"^ ! \[(remote )?(rejected|failure)\]", re.MULTILINE)
_BEHIND = re.compile(r"^ ! \[rejected\].*\((fetch first|non-fast-forward)\)", re.MULTILINE)


async def check(repo: Path, remote: str, tip: str, branch: str) -> None:
    """Raise unless the remote can be reached, and has no commit that ``tip`` lacks."""
    how = ("--dry-run", "--no-verify", "--quiet")
    done = await git.attempt(repo, "push", *how, "--", remote, f"{tip}:refs/heads/{branch}")
    _require_success(done, remote, branch)


async def push(repo: Path, remote: str, commit: str, branch: str, *, with_hook: bool) -> None:
    """Safe to repeat. With ``with_hook``, git runs the checkout's `pre-push` hook."""
    content = await publishing.lfs_content(repo, commit, [f"--remotes={remote}"])
    for upload in lfs.push_arguments(remote, content):
        _require_success(await git.attempt(repo, *NO_HOOKS, *upload), remote, branch)
    command = ("push", "--quiet", "--", remote, f"{commit}:refs/heads/{branch}")
    done = await git.attempt(repo, *(() if with_hook else NO_HOOKS), *command)
    # git does not mention the hook. It reports a failed push in which no ref was rejected.
    has_failed = done.code == 1 and "failed to push some refs" in done.stderr
    if with_hook and has_failed and not _REJECTED.search(done.stderr):
        output = without_passwords(f"{git.shown(done.stdout)}{done.stderr}")
        raise HookRefused(
            "pre-push", f"The git hook `pre-push` refused the push to {remote}.", output
        )
    _require_success(done, remote, branch)


def _require_success(done: Finished, remote: str, branch: str) -> None:
    if done.code == 0:
        return
    if _BEHIND.search(done.stderr):
        raise WrongState(
            f"{remote} has commits that your {branch} lacks, so it would not take the push "
            f"(`land_push`). Pull them into {branch}, and try again."
        )
    said = one_line(without_passwords(f"{done.stderr} {git.shown(done.stdout)}"), 1_000)
    raise ToolFailed(
        f"{remote} did not take the push, so {branch} stays as it was. It says: {said}"
    )
