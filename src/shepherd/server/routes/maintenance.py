"""Routes for the health check, clean-up, and a repo that has moved."""

from importlib.metadata import version

from fastapi.responses import JSONResponse
from typing_extensions import TypedDict

from shepherd.domain import responses
from shepherd.maintenance.schemas import CleanupChoice, Relocation
from shepherd.server.context import Ok, TheServices, new_router

router = new_router("/api")

_VERSION = version("shepherd-agents")


class Healthy(Ok):
    version: str


class Removed(TypedDict):
    removed: list[str]


class Position(TypedDict):
    seq: int


@router.get("/health", openapi_extra={"security": []}, response_model=Healthy)
async def health(services: TheServices) -> Healthy | JSONResponse:
    """Anyone may ask, so the answer names the parts that fail but not the causes."""
    if failing := [check["name"] for check in services.health.checks() if check["problem"]]:
        error = f"These parts of the server fail: {', '.join(failing)}. Run `shepherd doctor`."
        return JSONResponse(
            {"ok": False, "version": _VERSION, "error": error, "failing": failing}, 503
        )
    return {"ok": True, "version": _VERSION}


@router.get("/health/checks")
async def health_checks(services: TheServices) -> list[responses.HealthCheck]:
    return services.health.checks()


@router.get("/stream")
async def stream_position(services: TheServices) -> Position:
    return {"seq": services.events.log.committed}


@router.get("/cleanup")
async def preview_cleanup(services: TheServices) -> responses.Cleanup:
    return await services.cleanup.preview()


@router.post("/cleanup")
async def clean_up(services: TheServices, body: CleanupChoice) -> Removed:
    removed = await services.cleanup.remove(body.paths, body.discard, history=body.history)
    return {"removed": removed}


@router.post("/repos/relocate")
async def relocate_repo(services: TheServices, body: Relocation) -> responses.Relocated:
    return await services.relocation.relocate(body.repo_path, body.old_path)
