"""Serves the dashboard's built files."""

from starlette.responses import PlainTextResponse, Response


def respond(path: str, headers: dict[bytes, bytes]) -> Response:
    return PlainTextResponse("This Shepherd was installed without its dashboard.", 404)
