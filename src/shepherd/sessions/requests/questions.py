"""What Shepherd asks its user about a session, without stopping the agent.

Each topic says whether the cause of its question still exists. That is checked whenever the
session, its work or its base changes, and once more when an answer arrives. So a question closes
when its cause has gone, and a late answer does nothing.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)


class Topic(NamedTuple):
    # Given the session and whether the first option was chosen.
    decide: Callable[[SessionRecord, bool], Awaitable[None]]
    still_applies: Callable[[SessionRecord], Awaitable[bool]]
    outlasts_archive: bool = False  # It may be asked about an archived session.


class Questions:
    """A session has at most one open question on each topic. It lasts through restarts."""

    def __init__(self, registry: SessionRegistry, work: Work) -> None:
        self._registry, self._work = registry, work
        self.topics: dict[str, Topic] = {}
        self._unchecked: set[str] = set()
        self._checking: dict[str, asyncio.Task[None]] = {}
        self._has_stopped = False
        stream = registry.stream
        for event in ("session:status", "session:updated", "session:snapshot"):
            stream.listen(event, lambda data: self.recheck(data["id"]))
        for event in ("landing:update", "request:new"):
            stream.listen(event, lambda data: self.recheck(data["sessionId"]))
        registry.db.after_rollback.append(self._reconcile_soon)

    def reconcile(self) -> None:
        for session_id in self._registry.sessions:
            self.recheck(session_id)

    def stop(self) -> None:
        self._has_stopped = True
        for task in self._checking.values():
            task.cancel()

    def ask(
        self, session: SessionRecord, topic: str, title: str, text: str, yes: str, no: str
    ) -> None:
        self.withdraw(session, topic)
        if not session.archived_at or self.topics[topic].outlasts_archive:
            dialog = seen.Dialog(
                kind="dialog", title=title, text=text, options=(yes, no), input={"topic": topic}
            )
            asked = seen.UserNeeded(at=now_ms(), dialog=dialog, origin="question", key=topic)
            self._registry.observe(session, asked)

    def is_open(self, session: SessionRecord, topic: str) -> bool:
        return any(request.digest == topic for request in open_questions(session))

    def withdraw(self, session: SessionRecord, topic: str) -> None:
        for request in open_questions(session):
            if request.digest == topic:
                self._close(session, request)

    def recheck(self, session_id: str) -> None:
        """Soon close each of the session's questions whose cause has gone."""
        session = self._registry.sessions.get(session_id)
        if session and open_questions(session) and not self._has_stopped:
            self._unchecked.add(session_id)
            if session_id not in self._checking:
                self._checking[session_id] = asyncio.create_task(self._check_all(session))

    async def require_current(self, session: SessionRecord, request: OpenRequest) -> None:
        """Close the question and raise WrongState if its cause has gone."""
        if session.state.phase_at > request.created_at:  # The agent may just have changed files.
            with suppress(ShepherdError):
                await self._work.snapshot(session)
        if await self._close_if_stale(session, request):
            await self._registry.db.committed()
            raise WrongState(
                f"That request no longer applies, because the work of {session.name} has landed "
                "or changed since. Nothing was done."
            )

    async def decide(self, session: SessionRecord, request: OpenRequest, *, yes: bool) -> None:
        self._registry.observe(session, seen.Answered(at=now_ms(), request_id=request.id))
        await self.topics[request.digest].decide(session, yes)

    def _reconcile_soon(self) -> None:
        """A rollback can reopen a question, with no frame to say so."""
        asyncio.get_running_loop().call_later(1, self.reconcile)

    async def _check_all(self, session: SessionRecord) -> None:
        try:
            while session.id in self._unchecked:
                self._unchecked.discard(session.id)
                for request in open_questions(session):
                    await self._close_if_stale(session, request)
        except Exception:
            log.exception("Could not check the requests of session %s", session.id)
        finally:
            del self._checking[session.id]

    async def _close_if_stale(self, session: SessionRecord, request: OpenRequest) -> bool:
        try:
            if await self.topics[request.digest].still_applies(session):
                return False
        except (ShepherdError, OSError):  # A cause that cannot be looked at may well remain.
            return False
        self._close(session, request)
        return True

    def _close(self, session: SessionRecord, request: OpenRequest) -> None:
        closed = seen.Answered(at=now_ms(), request_id=request.id, withdrawn=True)
        self._registry.observe(session, closed)


def open_questions(session: SessionRecord) -> list[OpenRequest]:
    return [request for request in session.state.side_requests if request.origin == "question"]
