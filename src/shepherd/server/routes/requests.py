"""Routes that list and answer requests."""

from shepherd.domain import responses
from shepherd.server.context import OK, Ok, TheServices, new_router
from shepherd.sessions.schemas import NewAnswer

router = new_router("/api")


@router.get("/requests/{id}")
async def get_request(services: TheServices, id: str) -> responses.Request:
    return services.requests.response(*services.requests.find(id))


@router.get("/requests/{id}/file")
async def get_existing_file(services: TheServices, id: str) -> responses.ExistingFile:
    return await services.overwrites.existing_file(*services.requests.find(id))


@router.get("/requests")
async def list_requests(services: TheServices) -> list[responses.Request]:
    return services.requests.listed()


@router.post("/requests/{id}/answer")
async def answer_request(services: TheServices, id: str, body: NewAnswer) -> Ok:
    await (services.rules.allow_always if body.always else services.requests.answer)(id, body)
    return OK
