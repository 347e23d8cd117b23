"""A response that sends one JSON object a line, each as soon as it is known."""

from collections.abc import Awaitable, Callable

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from shepherd.domain.errors import ShepherdError
from shepherd.server.context import error_body
from shepherd.system.waiting import until_one_ends

MEDIA_TYPE = "application/x-ndjson"
_HEADERS = [(b"content-type", MEDIA_TYPE.encode()), (b"x-accel-buffering", b"no")]
SendLine = Callable[[object], Awaitable[None]]


class JsonLines(Response):
    """An error before the first line is an ordinary error response. A later one is the last line.

    ``produce`` is cancelled if the client leaves.
    """

    def __init__(self, produce: Callable[[SendLine], Awaitable[None]]) -> None:
        super().__init__()
        self._produce, self._has_begun = produce, False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_line(line: object) -> None:
            if not self._has_begun:
                self._has_begun = True
                await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            body = msgspec.json.encode(line) + b"\n"
            await send({"type": "http.response.body", "body": body, "more_body": True})

        async def until_client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        try:
            await until_one_ends(self._produce(send_line), until_client_leaves())
        except ShepherdError as error:
            if not self._has_begun:
                raise
            await send_line(error_body(error))
        if self._has_begun:
            await send({"type": "http.response.body"})
