"""The sidecar's end of the WebSocket to Shepherd's plugin."""

import asyncio
import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from shepherd.domain.responses import Json
from shepherd.providers.adapters.protocol import ControlSocket


class Refused(Exception):
    """OpenCode has answered a call with an error."""


class Channel:
    def __init__(self, socket: ControlSocket, take_event: Callable[[Json], None]) -> None:
        self._socket, self._take_event = socket, take_event
        self._numbers = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Json]] = {}
        self._pauses = 0
        self._waiting: list[Json] = []

    async def listen(self) -> None:
        """Return once the plugin has gone."""
        async for text in self._socket.messages():
            message = json.loads(text)
            if "id" in message:
                self._calls.pop(message["id"]).set_result(message)
            else:
                self._waiting.append(message)
                self._pass_events_on()

    async def call(self, method: str, **params: object) -> Any:
        """Call a method of OpenCode's SDK, such as `session.get`, or one of the plugin's `ui`."""
        number = next(self._numbers)
        self._calls[number] = future = asyncio.get_running_loop().create_future()
        await self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        response = await future
        if "error" in response:
            raise Refused(response["error"])
        return response.get("result")

    @contextmanager
    def events_paused(self) -> Iterator[None]:
        """Let a call's result be handled before the events that the call causes."""
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._pass_events_on()

    def _pass_events_on(self) -> None:
        while self._waiting and not self._pauses:
            self._take_event(self._waiting.pop(0))
