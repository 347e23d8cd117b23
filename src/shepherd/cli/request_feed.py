"""Hands out open requests one at a time, including those that arrive meanwhile."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shepherd.cli import progress
from shepherd.client import Client, ServerUnreachable
from shepherd.domain.responses import Request

if TYPE_CHECKING:
    from shepherd.client.stream import EventStream

# An agent that has been answered often asks its next question at once.
_NEXT_REQUEST_S = 2
_RELEVANT_FRAMES = ("request:new", "queue:update", "session:status", "resync")


def open_requests(client: Client, session_id: str | None, *, follow: bool) -> Iterator[Request]:
    """Yield each open request once, oldest first, until none is left or else for ever.

    One that the caller skips is not yielded again, and one that has closed meanwhile is left out.
    """
    handed_out: set[tuple[str, str]] = set()
    last_asker, deadline = None, 0.0
    with client.events() as stream:
        while True:
            try:
                listed = [r for r in client.requests() if session_id in (None, r["sessionId"])]
            except ServerUnreachable:
                if not follow:
                    raise
                with progress.shown("Waiting for the server"):
                    time.sleep(1)
                continue
            handed_out &= {_version(request) for request in listed}
            if request := next((r for r in listed if _version(r) not in handed_out), None):
                handed_out.add(_version(request))
                yield request
                last_asker, deadline = request["sessionId"], time.monotonic() + _NEXT_REQUEST_S
            elif follow:
                _wait_for_change(stream, None)
            elif not (_is_running(client, last_asker) and _wait_for_change(stream, deadline)):
                # Look once more, since the agent may have stopped running in order to ask.
                if last_asker is None:
                    return
                last_asker = None


def _version(request: Request) -> tuple[str, str]:
    """A request to approve steps keeps its id when the steps change."""
    return request["id"], str(request["input"].get("revision"))


def _is_running(client: Client, session_id: str | None) -> bool:
    return session_id is not None and client.session(session_id)["status"] == "running"


def _wait_for_change(stream: "EventStream", deadline: float | None) -> bool:
    """Return False if the `time.monotonic` deadline came first."""
    with progress.shown("Waiting for the next request"):
        while deadline is None or time.monotonic() < deadline:
            try:
                frame = stream.next(None if deadline is None else deadline - time.monotonic())
            except TimeoutError:
                break
            if frame["event"] in _RELEVANT_FRAMES:
                return True
    return False
