"""The dependencies and small response types that all routes share."""

from typing import Annotated, Literal, NotRequired

from fastapi import APIRouter, Depends, Path
from starlette.requests import HTTPConnection
from typing_extensions import TypedDict

from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import well_formed
from shepherd.server.wiring import Services
from shepherd.store.tokens import TokenRecord


class Ok(TypedDict):
    ok: Literal[True]


class Error(TypedDict):
    error: str
    detail: NotRequired[str]


OK: Ok = {"ok": True}


def new_router(prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        responses={"4XX": {"model": Error, "description": "The cause and the remedy"}},
        generate_unique_id_function=lambda route: route.name,
    )


def error_body(error: ShepherdError) -> Error:
    body: Error = {"error": well_formed(error.message)}
    if error.detail:
        body["detail"] = error.detail
    return body


# These dependencies are async so that FastAPI runs them on the event loop's thread.
async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


TheServices = Annotated[Services, Depends(_services)]


async def _session(
    services: TheServices, session_id: Annotated[str, Path(alias="id")]
) -> SessionRecord:
    return services.registry.get(session_id)


TheSession = Annotated[SessionRecord, Depends(_session)]


async def _device(connection: HTTPConnection) -> str | None:
    device_id: str | None = connection.scope.get("device_id")
    return device_id


TheDevice = Annotated[str | None, Depends(_device)]  # None for a caller with a token.


async def _scoped_token(connection: HTTPConnection) -> TokenRecord | None:
    token: TokenRecord | None = connection.scope.get("scoped_token")
    return token


TheToken = Annotated[TokenRecord | None, Depends(_scoped_token)]  # None for any other caller.


async def _is_restricted(token: TheToken) -> bool:
    return token is not None and token.scope != "full"


IsRestricted = Annotated[bool, Depends(_is_restricted)]
