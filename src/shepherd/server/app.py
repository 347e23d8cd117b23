"""The operator's API: its routes, its errors and its OpenAPI document."""

import re
import sqlite3
from importlib.metadata import version
from typing import Any, get_args

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse
from pydantic import BaseModel, create_model
from starlette.exceptions import HTTPException

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.events import Frame, SessionFrame
from shepherd.domain.frames import HookArrival
from shepherd.domain.text import well_formed
from shepherd.domain.validation import broken_rule
from shepherd.server.context import error_body
from shepherd.server.idempotency_middleware import HEADER_PARAMETER, KEYED_ROUTES
from shepherd.server.routes import (
    attempts,
    backlog,
    bisection,
    branches,
    checkpoints,
    devices,
    events,
    existing_work,
    forges,
    hosts,
    maintenance,
    merge_queue,
    metrics,
    plans,
    repo_setup,
    repos,
    requests,
    review,
    rules,
    schedules,
    search,
    sessions,
    terminal,
    timeline,
    tokens,
    usage,
    verification,
    workspaces,
)

_ROUTES = (
    backlog, branches, devices, events, existing_work, forges, hosts, maintenance, merge_queue,
    metrics, plans, repo_setup, repos, requests, review, sessions, terminal, timeline, usage,
    workspaces, checkpoints, verification, attempts, bisection, search, rules, tokens, schedules,
)  # fmt: skip
# Pydantic adds these to an error's location, for a member of a union and for a dictionary's key.
_TYPE_NAME = re.compile(r"int|str|constrained-\w+|.*\[.*]")


def create_app() -> FastAPI:
    """Return the app. Set ``app.state.services`` before it serves requests."""
    app = FastAPI(
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={
            ShepherdError: _refused,
            OSError: _disk_failed,
            sqlite3.DatabaseError: _unreadable,
            RequestValidationError: _invalid,
            HTTPException: _no_such_route,
        },
    )
    for module in _ROUTES:
        app.router.routes += module.router.routes  # A flat list, which tests can go through.
    app.openapi = lambda: _document(app)  # type: ignore[method-assign]
    return app


async def _refused(_: Request, error: ShepherdError) -> JSONResponse:
    return JSONResponse(error_body(error), error.status)


async def _disk_failed(request: Request, error: OSError) -> JSONResponse:
    remedy = "Check the space and permissions there, then try again."
    cause = f"{error.filename or 'A file'} could not be used: {error.strerror or error}."
    return await _refused(request, StorageFailed(f"{cause} {remedy}"))


async def _unreadable(request: Request, error: sqlite3.DatabaseError) -> JSONResponse:
    remedy = "Check the disk. If the file is damaged, go back to a backup with `shepherd recover`."
    return await _refused(request, StorageFailed(f"Cannot read the database: {error}. {remedy}"))


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    problem = error.errors()[0]
    parts = (part for part in problem["loc"][1:] if not _TYPE_NAME.fullmatch(str(part)))
    field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts).removeprefix(".")
    if problem["type"] == "value_error" and not field:
        text = problem["msg"].removeprefix("Value error, ")
    elif problem["type"] == "json_invalid" or not field:
        text = "The body must be a JSON object, sent with `Content-Type: application/json`."
    else:
        text = f"`{field}` is not valid: {broken_rule(problem)}."
    return JSONResponse({"error": well_formed(text)}, 400)


async def _no_such_route(request: Request, error: HTTPException) -> JSONResponse:
    text = "The request's body could not be read. Send a JSON object, encoded as UTF-8."
    if error.status_code != 400:
        text = (
            f"This server has no route {request.method} {request.url.path}. If Shepherd was "
            "upgraded, run `shepherd stop` to restart the server, and reload the dashboard."
        )
    return JSONResponse({"error": text}, error.status_code, error.headers)


def _frames_schema() -> dict[str, Any]:
    """Describe the data of each event stream frame, since OpenAPI does not cover WebSockets."""
    data_types: dict[str, Any] = {"session:hook": HookArrival}
    kinds: list[type[Frame[Any]]] = [*Frame.__subclasses__(), *SessionFrame.__subclasses__()]
    for kind in kinds:
        if kind is not SessionFrame:
            (data_types[kind.name],) = get_args(vars(kind)["__orig_bases__"][0])
    fields: dict[str, Any] = {name: (data, ...) for name, data in data_types.items()}
    model: type[BaseModel] = create_model("Frames", **fields)
    return model.model_json_schema(ref_template="#/components/schemas/{model}")


def _document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="Shepherd", version=version("shepherd-agents"), routes=app.routes)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    frames = _frames_schema()
    schemas = document["components"]["schemas"]
    document["components"]["schemas"] = frames.pop("$defs") | schemas | {"Frames": frames}
    # The auth middleware serves this route itself.
    hooks = document["paths"]["/api/sessions/{id}/hooks"]
    body = {
        "type": "object",
        "required": ["session_id"],
        "properties": {"session_id": {"type": "string", "minLength": 1}},
    }
    stored = {"application/json": {"schema": {"$ref": "#/components/schemas/Ok"}}}
    refusal = hooks["get"]["responses"]["4XX"]
    hooks["post"] = {
        "operationId": "post_hook",
        "summary": "Post Hook",
        "parameters": hooks["get"]["parameters"],
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
        "responses": {"202": {"description": "Stored", "content": stored}},
    }
    for path in KEYED_ROUTES:  # A middleware handles this header.
        document["paths"][path]["post"].setdefault("parameters", []).append(HEADER_PARAMETER)
    # FastAPI would otherwise give an error the media type of the route's normal response.
    unstored = {**refusal, "description": "The disk or the database failed"}
    for methods in document["paths"].values():
        for operation in methods.values():
            operation["responses"] |= {"4XX": refusal, "503": unstored}
    return document
