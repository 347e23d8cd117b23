"""Reads from a repo's current settings whether a prepared `setup` is still wanted."""

from shepherd.domain.errors import ShepherdError
from shepherd.domain.responses import SandboxProfile
from shepherd.workspaces.repos import Base, Repos
from shepherd.workspaces.schemas import RepoConfig


async def current(
    repos: Repos, repo_path: str, branch: str, profile: SandboxProfile, setup: str | None
) -> tuple[Base, int] | None:
    """Return the base and its `warm_workspaces`, unless that is 0 or `setup` has changed."""
    try:
        base = await repos.base(repo_path, branch)
        config, asks = await repos.policy(base, RepoConfig(sandbox_profile=profile))
    except ShepherdError:  # The repo or the branch has gone, or its file is not valid.
        return None
    is_current = setup and setup == (config.setup or (asks and asks.setup))
    return (base, config.warm_workspaces) if is_current and config.warm_workspaces else None
