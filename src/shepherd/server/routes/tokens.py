"""Routes for scoped tokens."""

from shepherd.auth.schemas import NewToken
from shepherd.domain.token_responses import CreatedToken, ScopedToken
from shepherd.server.context import OK, Ok, TheServices, new_router

router = new_router("/api")


@router.get("/tokens")
async def list_tokens(services: TheServices) -> list[ScopedToken]:
    return services.tokens.listed()


@router.post("/tokens", status_code=201)
async def create_token(services: TheServices, body: NewToken) -> CreatedToken:
    return await services.tokens.create(body)


@router.delete("/tokens/{id}")
async def revoke_token(services: TheServices, id: str) -> Ok:
    await services.tokens.revoke(id)
    return OK
