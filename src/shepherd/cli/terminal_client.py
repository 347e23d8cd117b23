"""The client that commands use. It shows progress, and words a refused token for a person."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from shepherd.cli import progress
from shepherd.cli.output import say_aside
from shepherd.client import ApiError, Client
from shepherd.domain.errors import Forbidden, Unauthorized
from shepherd.domain.tokens import SCOPED_PREFIX

if TYPE_CHECKING:
    import httpx

    from shepherd.client.stream import EventStream

_OUTAGE = (
    "The server has stopped. This command waits for it, and nothing is lost if you press Ctrl-C. "
    "On the server's machine, `shepherd ls` starts it again."
)


class TerminalClient(Client):
    def _request(self, *args: Any, **kwargs: Any) -> "httpx.Response":
        try:
            with progress.shown():
                return super()._request(*args, **kwargs)
        except ApiError as error:
            if error.message == "insufficient_scope" and error.detail:
                raise Forbidden(error.detail) from None
            if error.status != Unauthorized.status:
                raise
            if error.detail and (self._token or "").startswith(SCOPED_PREFIX):
                raise Forbidden(error.detail) from None
            raise Forbidden(self._why_unauthorized()) from None

    def events(self, after: int | None = None) -> "EventStream":
        stream = super().events(after)
        stream.next = progress.shown()(stream.next)  # type: ignore[method-assign]
        stream.on_outage = partial(say_aside, _OUTAGE)
        return stream

    def download(self, path: str, **query: str | None) -> bytes:
        """Return the body of a route that does not answer with JSON."""
        return self._request("GET", path, None, query).content

    def _why_unauthorized(self) -> str:
        if "CLAUDECODE" in os.environ and self._token:
            return "An agent's token does not allow this command. Ask the user to run it."
        if self._token or not self.is_local:
            return (
                f"The server at {self.url} did not let this command in. Set SHEPHERD_TOKEN to "
                "that server's operator token."
            )
        return (
            "The server was started with another token. Set SHEPHERD_TOKEN to that token, or run "
            "`shepherd stop`, so that the next command starts a new server."
        )
