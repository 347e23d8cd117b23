"""Routes of the merge queue."""

from shepherd.domain.shipping_responses import Landing, LandingPreview, WholeLanding
from shepherd.merge_queue.schemas import NewBatch, NewLanding
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api")


@router.post("/sessions/{id}/land", status_code=202)
async def land(
    services: TheServices, session: TheSession, body: NewLanding | None = None
) -> Landing:
    return (await services.landings.request(session, body or NewLanding())).response()


@router.post("/sessions/{id}/land/preview")
async def preview_landing(
    services: TheServices, session: TheSession, body: NewLanding | None = None
) -> LandingPreview:
    return await services.landings.preview(session, body or NewLanding())


@router.post("/landings", status_code=202)
async def land_batch(services: TheServices, body: NewBatch) -> list[Landing]:
    return [landing.response() for landing in await services.landings.request_batch(body)]


@router.get("/landings")
async def list_landings(services: TheServices) -> list[Landing]:
    return [landing.response() for landing in services.landings.all.values()]


@router.get("/landings/{id}")
async def get_landing(services: TheServices, id: str) -> WholeLanding:
    return services.landings.with_output(services.landings.get(id))


@router.delete("/landings/{id}")
async def cancel_landing(services: TheServices, id: str) -> Landing:
    await services.landings.cancel(landing := services.landings.get(id))
    return landing.response()
