"""Routes about the server and its repos, not about one session."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse
from typing_extensions import TypedDict

from shepherd import schemas
from shepherd.domain import responses
from shepherd.server.context import OK, Ok, TheCore, new_router
from shepherd.workspaces.repos import recent

router = new_router("/api")

RepoPath = Annotated[schemas.Line, Query()]


class Removed(TypedDict):
    removed: list[str]


class Position(TypedDict):
    seq: int


@router.get("/health", openapi_extra={"security": []}, response_model=Ok)
async def health(core: TheCore) -> Ok | JSONResponse:
    """Anyone may ask, so the answer names the parts that fail but not the causes."""
    if failing := [check["name"] for check in core.health.checks() if check["problem"]]:
        error = f"These parts of the server fail: {', '.join(failing)}. Run `shepherd doctor`."
        return JSONResponse({"ok": False, "error": error, "failing": failing}, 503)
    return OK


@router.get("/health/checks")
async def health_checks(core: TheCore) -> list[responses.HealthCheck]:
    return core.health.checks()


@router.get("/stream")
async def stream_position(core: TheCore) -> Position:
    return {"seq": core.stream.committed}


@router.get("/repo-config")
async def get_repo_config(core: TheCore, repo: RepoPath) -> schemas.RepoConfig:
    return core.repos.own_config(await core.repos.root(repo))


@router.put("/repo-config")
async def put_repo_config(
    core: TheCore, repo: RepoPath, body: schemas.RepoConfig
) -> schemas.RepoConfig:
    await core.repos.save_own_config(await core.repos.root(repo), body)
    return body


@router.patch("/repo-config")
async def patch_repo_config(
    core: TheCore, repo: RepoPath, body: schemas.RepoConfig
) -> schemas.RepoConfig:
    """Change only the keys that are given. Null removes a value."""
    return await core.repos.update_own_config(await core.repos.root(repo), body)


@router.get("/cleanup")
async def preview_cleanup(core: TheCore) -> responses.Cleanup:
    return await core.cleanup.preview()


@router.post("/cleanup")
async def clean_up(core: TheCore, body: schemas.CleanupChoice) -> Removed:
    return {"removed": await core.cleanup.remove(body.paths, body.discard, history=body.history)}


@router.get("/repos")
async def recent_repos(core: TheCore) -> list[responses.Repo]:
    return recent(core.supervisor.listed(with_archived=True))


@router.get("/repos/branches")
async def list_branches(core: TheCore, repo: RepoPath) -> responses.Branches:
    return await core.repos.branches(repo)
