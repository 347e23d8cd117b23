"""What follows by itself when an agent finishes: a review, a landing, a pull request."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.services.bodies import NewLanding
from shepherd.services.landings import Landings, NothingToLand
from shepherd.services.questions import Questions
from shepherd.services.reviews import Reviews
from shepherd.services.supervisor import Supervisor
from shepherd.services.work import Work

log = logging.getLogger(__name__)

_TOPIC = "shipping"


class Shipping:
    def __init__(
        self,
        supervisor: Supervisor,
        work: Work,
        reviews: Reviews,
        landings: Landings,
        questions: Questions,
    ) -> None:
        self._supervisor, self._work, self._reviews = supervisor, work, reviews
        self._landings, self._questions = landings, questions
        # Called at least once for each finish with `autoPr` or a pull request, after its review.
        self.on_ready: list[Callable[[SessionRecord, Snapshot], Awaitable[None]]] = []
        self._running: dict[str, asyncio.Task[None]] = {}
        for event in ("session:status", "session:message", "session:updated"):
            supervisor.stream.listen(event, lambda data: self._look(data["id"]))
        questions.on_answer[_TOPIC] = self._try_again
        supervisor.db.after_rollback.append(self._take_up_soon)

    def take_up(self) -> None:
        for session in self._supervisor.listed():
            self._look(session.id)

    def stop(self) -> None:
        for task in self._running.values():
            task.cancel()

    def is_busy_with(self, session: SessionRecord) -> bool:
        landing = self._landings.latest(session)
        mends = landing and landing.told_in and session.state.status[1] == "finished"
        lands = session.auto_land and landing and (landing.under_way or mends)
        return bool(lands or session.id in self._running or self._is_due(session))

    def why_not_landed(self, session: SessionRecord) -> str | None:
        """For work that is to land by itself, and with which nothing more will happen unasked."""
        landing, review = self._landings.latest(session), session.review
        if session.not_shipped_because:
            return session.not_shipped_because
        if session.auto_review and review and review.state != "approved":
            return f"The reviewer has not approved it. {review.summary}"
        return f"It did not land. {landing.note}" if landing and landing.state != "landed" else None

    def _take_up_soon(self) -> None:
        """A rollback can make a finish due again, with no frame to say so."""
        asyncio.get_running_loop().call_later(1, self.take_up)

    def _is_due(self, session: SessionRecord) -> bool:
        state, landing = session.state, self._landings.latest(session)
        if session.shipped_stop == state.phase_at or state.status != ("done", "finished"):
            return False
        if session.queue.left or self._supervisor.queued_messages.get(session.id):
            return False
        if landing and landing.told_in:
            return state.phase_at > landing.told_at
        wishes = (session.auto_land, session.auto_pr, session.pull_request, _is_reviewed(session))
        return bool(session.workspace and any(wishes))

    def turn_ended(self, session: SessionRecord) -> None:
        """A turn that only answers a queued message can end without any change of status."""
        asyncio.get_running_loop().call_soon(self._look, session.id)

    def _look(self, session_id: str) -> None:
        session = self._supervisor.sessions.get(session_id)
        if session and session_id not in self._running and self._is_due(session):
            self._running[session_id] = asyncio.create_task(self._work_through(session))

    async def _work_through(self, session: SessionRecord) -> None:
        try:
            while self._is_due(session):
                stop, why = session.state.phase_at, None
                try:
                    await self._ship(session, stop)
                except StorageFailed:
                    await asyncio.sleep(1)
                    continue
                except Exception as error:
                    if not isinstance(error, ShepherdError | OSError):
                        log.exception("Could not ship the work of session %s", session.id)
                    why = str(error)
                if session.state.phase_at == stop:
                    session.shipped_stop, session.not_shipped_because = stop, why
                    if why:
                        title = "Its work could not go on"
                        self._questions.ask(session, _TOPIC, title, why, "Try again", "Leave it")
        finally:
            del self._running[session.id]
        self._supervisor.announce(session)

    async def _ship(self, session: SessionRecord, stop: int) -> None:
        self._questions.withdraw(session, _TOPIC)
        snapshot = await self._work.snapshot(session)
        if _is_reviewed(session) and await self._work.adds_something(session, snapshot):
            if not await self._reviews.approves(session, snapshot):
                return
            snapshot = await self._work.as_seen(session, snapshot.commit)
        if session.state.phase_at != stop:
            return
        if (landing := self._landings.latest(session)) and landing.told_in:
            self._landings.try_again(landing, snapshot)
        elif session.auto_land:
            with suppress(NothingToLand):
                await self._landings.request(session, NewLanding(head=snapshot.commit))
        for step in self.on_ready:
            try:
                await step(session, snapshot)
            except ShepherdError as error:
                log.warning("The work of session %s went no further: %s", session.id, error)

    async def _try_again(self, session: SessionRecord, yes: bool) -> None:
        if yes:
            session.shipped_stop = 0
            self._look(session.id)


def _is_reviewed(session: SessionRecord) -> bool:
    review = session.review
    return session.auto_review or bool(review and review.goes_back and review.state == "changes")
