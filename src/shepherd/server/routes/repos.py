"""Routes for repos and the user's settings for each."""

from shepherd.domain import responses
from shepherd.domain.setup_responses import EffectiveValue
from shepherd.domain.workspace_responses import WarmWorkspace
from shepherd.schemas import Line
from shepherd.server.context import TheServices, new_router
from shepherd.workspaces.repos import recent
from shepherd.workspaces.schemas import RepoConfig

router = new_router("/api")


@router.get("/repo-config")
async def get_repo_config(services: TheServices, repo: Line) -> RepoConfig:
    return services.repos.own_config(await services.repos.root(repo))


@router.get("/repo-config/effective")
async def get_effective_repo_config(services: TheServices, repo: Line) -> list[EffectiveValue]:
    return await services.repos.effective_config(await services.repos.base(repo, None))


@router.put("/repo-config")
async def put_repo_config(services: TheServices, repo: Line, body: RepoConfig) -> RepoConfig:
    await services.repos.save_own_config(await services.repos.root(repo), body)
    return body


@router.patch("/repo-config")
async def patch_repo_config(services: TheServices, repo: Line, body: RepoConfig) -> RepoConfig:
    """Change only the keys that are given. Null removes a value."""
    return await services.repos.update_own_config(await services.repos.root(repo), body)


@router.get("/repos")
async def recent_repos(services: TheServices) -> list[responses.Repo]:
    return recent(services.registry.listed(with_archived=True))


@router.get("/repos/branches")
async def list_branches(services: TheServices, repo: Line) -> responses.Branches:
    return await services.repos.branches(repo)


@router.get("/warm-workspaces")
async def list_warm_workspaces(services: TheServices) -> list[WarmWorkspace]:
    return await services.warm_pool.listed()
