"""What a person needs to see before answering a request."""

from shepherd.domain import responses
from shepherd.server.context import TheServices, new_router

router = new_router("/api/requests/{id}")


@router.get("")
async def get_request(services: TheServices, id: str) -> responses.Request:
    return services.requests.response(*services.requests.find(id))


@router.get("/file")
async def get_existing_file(services: TheServices, id: str) -> responses.ExistingFile:
    return await services.overwrites.existing_file(*services.requests.find(id))
