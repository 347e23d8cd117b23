"""What a person needs to see before answering a request."""

from shepherd.domain import responses
from shepherd.server.context import TheCore, new_router

router = new_router("/api/requests/{id}")


@router.get("")
async def get_request(core: TheCore, id: str) -> responses.Request:
    return core.requests.shape(*core.requests.find(id))


@router.get("/file")
async def get_existing_file(core: TheCore, id: str) -> responses.ExistingFile:
    return await core.overwrites.existing_file(*core.requests.find(id))
