"""Routes about the server and its repos, not about one session."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse
from typing_extensions import TypedDict

from shepherd.domain import responses
from shepherd.maintenance.schemas import CleanupChoice
from shepherd.schemas import Line
from shepherd.server.context import OK, Ok, TheServices, new_router
from shepherd.workspaces.repos import recent
from shepherd.workspaces.schemas import RepoConfig

router = new_router("/api")

RepoPath = Annotated[Line, Query()]


class Removed(TypedDict):
    removed: list[str]


class Position(TypedDict):
    seq: int


@router.get("/health", openapi_extra={"security": []}, response_model=Ok)
async def health(services: TheServices) -> Ok | JSONResponse:
    """Anyone may ask, so the answer names the parts that fail but not the causes."""
    if failing := [check["name"] for check in services.health.checks() if check["problem"]]:
        error = f"These parts of the server fail: {', '.join(failing)}. Run `shepherd doctor`."
        return JSONResponse({"ok": False, "error": error, "failing": failing}, 503)
    return OK


@router.get("/health/checks")
async def health_checks(services: TheServices) -> list[responses.HealthCheck]:
    return services.health.checks()


@router.get("/stream")
async def stream_position(services: TheServices) -> Position:
    return {"seq": services.events.log.committed}


@router.get("/repo-config")
async def get_repo_config(services: TheServices, repo: RepoPath) -> RepoConfig:
    return services.repos.own_config(await services.repos.root(repo))


@router.put("/repo-config")
async def put_repo_config(services: TheServices, repo: RepoPath, body: RepoConfig) -> RepoConfig:
    await services.repos.save_own_config(await services.repos.root(repo), body)
    return body


@router.patch("/repo-config")
async def patch_repo_config(services: TheServices, repo: RepoPath, body: RepoConfig) -> RepoConfig:
    """Change only the keys that are given. Null removes a value."""
    return await services.repos.update_own_config(await services.repos.root(repo), body)


@router.get("/cleanup")
async def preview_cleanup(services: TheServices) -> responses.Cleanup:
    return await services.cleanup.preview()


@router.post("/cleanup")
async def clean_up(services: TheServices, body: CleanupChoice) -> Removed:
    return {
        "removed": await services.cleanup.remove(body.paths, body.discard, history=body.history)
    }


@router.get("/repos")
async def recent_repos(services: TheServices) -> list[responses.Repo]:
    return recent(services.registry.listed(with_archived=True))


@router.get("/repos/branches")
async def list_branches(services: TheServices, repo: RepoPath) -> responses.Branches:
    return await services.repos.branches(repo)
