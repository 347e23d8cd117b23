"""Questions that Shepherd itself asks the user, and the handlers for their answers.

Each feature registers its topics. A topic may say whether the cause of its request still exists.
That is checked whenever the session, its work or its base changes, and once more when an answer
arrives. So a request closes when its cause has gone, and a late answer does nothing.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from shepherd.domain import events
from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms


class Choice(NamedTuple):
    request: OpenRequest
    yes: bool  # The user has allowed it, or has chosen its first option.
    message: str | None


_Decide = Callable[[SessionRecord, Choice], Awaitable[None]]
_StillApplies = Callable[[SessionRecord], Awaitable[bool]]


class _Topic(NamedTuple):
    decide: _Decide
    still_applies: _StillApplies | None
    outlasts_archive: bool
    forward: str | None


@dataclass(eq=False)
class Questions:
    """A session has at most one open question on each topic. It lasts through restarts."""

    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _work: Work

    def __post_init__(self) -> None:
        self._topics: dict[str, _Topic] = {}
        self._checks = self._background.runner("stale requests")
        changes = (
            events.StatusChanged,
            events.SessionUpdated,
            events.SnapshotTaken,
            events.RequestOpened,
        )
        self._events.on_session(changes, lambda session: self.recheck(session.id))
        self._events.on(events.LandingChanged, lambda event: self.recheck(event.data["sessionId"]))
        self._events.on(events.StateLoaded, lambda _: [*map(self.recheck, self._registry.sessions)])

    def register(
        self,
        topic: str,
        decide: _Decide,
        still_applies: _StillApplies | None = None,
        *,
        outlasts_archive: bool = False,
        forward: str | None = "{message}",
    ) -> None:
        """Register a topic. ``forward`` is the template for passing a reply on to the agent."""
        self._topics[topic] = _Topic(decide, still_applies, outlasts_archive, forward)

    def ask(
        self, session: SessionRecord, topic: str, title: str, text: str, yes: str, no: str
    ) -> None:
        """Ask a question that does not block the agent, in place of any earlier one."""
        self.withdraw(session, topic)
        if not session.archived_at or self._topics[topic].outlasts_archive:
            dialog = seen.Dialog(
                kind="dialog", title=title, text=text, options=(yes, no), input={"topic": topic}
            )
            self.show(session, "question", dialog, topic)

    def show(
        self,
        session: SessionRecord,
        origin: Literal["consent", "budget", "question"],
        dialog: seen.Dialog,
        key: str = "",
    ) -> None:
        """Open a dialog. Those for consent and budgets block the agent until they are answered."""
        asked = seen.UserNeeded(at=now_ms(), dialog=dialog, origin=origin, key=key)
        self._registry.observe(session, asked)

    def is_open(self, session: SessionRecord, topic: str) -> bool:
        return any(request.topic == topic for request in open_questions(session))

    def withdraw(self, session: SessionRecord, topic: str) -> None:
        for request in open_questions(session):
            if request.topic == topic:
                self._close(session, request)

    def recheck(self, session_id: str) -> None:
        """Schedule a check that closes each of the session's questions whose cause has gone."""
        session = self._registry.sessions.get(session_id)
        if session and open_questions(session):
            self._checks.start_or_repeat(session_id, partial(self._check_all, session))

    async def require_current(self, session: SessionRecord, request: OpenRequest) -> None:
        """Close the question and raise WrongState if its cause has gone."""
        if session.state.phase_at > request.created_at:  # The agent may just have changed files.
            with suppress(ShepherdError):
                await self._work.snapshot(session)
        if await self._close_if_stale(session, request):
            await self._db.committed()
            raise WrongState(
                f"That request no longer applies, because the work of {session.name} has landed "
                "or changed since. Nothing was done."
            )

    def message_for_agent(self, choice: Choice) -> str | None:
        template = self._topics[choice.request.topic].forward
        if not (template and choice.message):
            return None
        return template.format(key=choice.request.digest, message=choice.message)

    async def decide(self, session: SessionRecord, choice: Choice) -> None:
        if choice.request.origin == "question":  # The other topics close their own requests.
            answered = seen.Answered(at=now_ms(), request_id=choice.request.id)
            self._registry.observe(session, answered)
        await self._topics[choice.request.topic].decide(session, choice)

    async def _check_all(self, session: SessionRecord) -> None:
        for request in open_questions(session):
            await self._close_if_stale(session, request)

    async def _close_if_stale(self, session: SessionRecord, request: OpenRequest) -> bool:
        still_applies = self._topics[request.topic].still_applies
        try:
            if still_applies is None or await still_applies(session):
                return False
        except (ShepherdError, OSError):  # If the check fails, assume that the cause remains.
            return False
        self._close(session, request)
        return True

    def _close(self, session: SessionRecord, request: OpenRequest) -> None:
        closed = seen.Answered(at=now_ms(), request_id=request.id, withdrawn=True)
        self._registry.observe(session, closed)


def open_questions(session: SessionRecord) -> list[OpenRequest]:
    return [request for request in session.state.side_requests if request.origin == "question"]
