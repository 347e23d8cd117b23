"""What a user would not expect of a session that starts from their checkout now."""

import asyncio
from pathlib import Path

from shepherd.domain.text import counted, listing, one_line
from shepherd.git import git
from shepherd.workspaces.repo_config import CONFIG_FILE
from shepherd.workspaces.repos import Base


async def before_start(base: Base, *, with_changes: bool = False) -> list[str]:
    """This reads only what git already knows, and never fetches."""
    found = await asyncio.gather(_about_branch(base), _about_checkout(base, with_changes))
    return [warning for warnings in (_about_folder(base), *found) for warning in warnings]


def _about_folder(base: Base) -> list[str]:
    if not base.missing_subfolder:
        return []
    folder, name = one_line(base.missing_subfolder), one_line(base.branch)
    return [f"{name} has no folder {folder}, so the agent runs at the top of the repo."]


async def _about_branch(base: Base) -> list[str]:
    repo, ref, name = base.repo, f"refs/heads/{base.branch}", one_line(base.branch)
    if not await git.commit_of(repo, ref):
        return [
            f"{name} is not a local branch, so the work has nowhere to land until you choose one "
            "in the Land dialog or with `shepherd land --onto BRANCH`."
        ]
    upstream = await git.ask(repo, "for-each-ref", "--format=%(upstream)", ref)
    behind = upstream and await git.ask(repo, "rev-list", "--count", f"{ref}..{upstream}")
    if not (upstream and behind) or behind == "0":
        return []
    commits = counted(int(behind), "commit")
    remote = one_line(upstream.split("/", 2)[-1])
    return [f"{name} is {commits} behind {remote}. The agent starts from your {name} as it is."]


async def _about_checkout(base: Base, with_changes: bool) -> list[str]:
    if await git.commit_of(base.repo, "HEAD") != base.commit:
        return await _about_missing_config(base)
    changed, warnings = await changed_files(base.repo), []
    if not with_changes and (others := [path for path in changed if path != CONFIG_FILE]):
        warnings.append(f"The agent does not get your uncommitted changes to {listing(others, 3)}.")
    if CONFIG_FILE in changed:
        warnings.append(f"Your changes to {CONFIG_FILE} do not apply until you commit them.")
    return warnings


async def _about_missing_config(base: Base) -> list[str]:
    ours, theirs = [await git.file_at(base.repo, at, CONFIG_FILE) for at in ("HEAD", base.commit)]
    if ours is None or theirs is not None:
        return []
    return [f"{one_line(base.branch)} has no {CONFIG_FILE}, so that file's set-up does not run."]


async def changed_files(checkout: Path) -> list[str]:
    how = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules")
    status = await git.attempt(checkout, "--no-optional-locks", "status", *how)
    return [entry[3:] for entry in git.split_paths(git.shown(status.stdout))]
