"""Runs the automatic steps after an agent finishes: review, landing and pull request."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from shepherd.domain import events
from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.own_branch import OnAnotherBranch, source_of
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.merge_queue.landings import Landings, NothingToLand
from shepherd.merge_queue.schemas import NewLanding
from shepherd.review.reviews import Reviews, is_reviewed_at_each_finish
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.snapshots import Work
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug

log = logging.getLogger(__name__)

_TOPIC, _BRANCH_TOPIC = "shipping", "branch"

_Step = Callable[[SessionRecord, Snapshot], Awaitable[None]]


@dataclass(eq=False)
class OnFinish:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _work: Work
    _reviews: Reviews
    _landings: Landings
    _send_backs: SendBacks
    _questions: Questions

    def __post_init__(self) -> None:
        self._steps: list[_Step] = []
        self._holds: list[Callable[[SessionRecord], bool]] = []
        self._checks: list[Callable[[SessionRecord], None]] = []
        self._running = self._background.runner("finished work")
        # A turn that only answers a queued message can end without any change of status.
        changes = (
            events.StatusChanged,
            events.MessageChanged,
            events.SessionUpdated,
            events.TurnEnded,
        )
        self._events.on_session(changes, self._start_if_due)
        self._events.on_before_commit(events.ReviewApproved, self._review_approved)
        self._events.on(
            events.StateLoaded, lambda _: [*map(self._start_if_due, self._registry.listed())]
        )
        self._questions.register(_TOPIC, self._try_again, self._is_still_stuck)
        self._questions.register(
            _BRANCH_TOPIC, self._land_from_that_branch, self._is_still_on_that_branch
        )

    def add_step(self, step: _Step) -> None:
        """Run ``step`` each time an agent finishes, after any review. A crash may repeat it."""
        self._steps.append(step)

    def add_check(self, check: Callable[[SessionRecord], None]) -> None:
        """If ``check`` raises an error, the work goes to the user instead of shipping by itself."""
        self._checks.append(check)

    def add_hold(self, holds_back: Callable[[SessionRecord], bool]) -> None:
        """Postpone a session's automatic steps for as long as ``holds_back`` returns true."""
        self._holds.append(holds_back)

    def is_busy_with(self, session: SessionRecord) -> bool:
        landing = self._landings.latest(session)
        is_being_fixed = landing and landing.told_in and session.state.status.reason == "finished"
        lands = session.auto_land and landing and (landing.is_active or is_being_fixed)
        return bool(lands or session.id in self._running or self._is_due(session))

    def why_not_landed(self, session: SessionRecord) -> str | None:
        """Explain why an idle auto-land session's work has not landed, or return None."""
        landing, review = self._landings.latest(session), session.review
        if landing and landing.state == "landed" and landing.created_at > session.state.phase_at:
            return None  # This includes a landing that the user requested after the finish.
        if session.not_shipped_because:
            return session.not_shipped_because
        if session.auto_review and review and review.state != "approved":
            return f"The reviewer has not approved it. {review.summary}"
        return f"It did not land. {landing.note}" if landing and landing.state != "landed" else None

    def _review_approved(self, event: events.ReviewApproved) -> None:
        event.session.shipped_stop = 0  # Process the last finish again.

    def _is_due(self, session: SessionRecord) -> bool:
        state = session.state
        if session.shipped_stop == state.phase_at or state.status != ("done", "finished"):
            return False
        if self._registry.queued_messages.get(session.id):
            return False
        if any(holds_back(session) for holds_back in self._holds):
            return False
        if session.send_backs:
            return bool(self._send_backs.answered(session))
        enabled = (session.auto_land, session.auto_pr, session.pull_request, session.auto_review)
        return bool(session.workspace and any(enabled) and not session.queue.left)

    def _start_if_due(self, session: SessionRecord) -> None:
        if self._is_due(session):
            self._running.start(session.id, partial(self._ship_while_due, session))

    async def _ship_while_due(self, session: SessionRecord) -> None:
        while self._is_due(session):
            stop, failure = session.state.phase_at, None
            try:
                await self._ship(session, stop)
            except StorageFailed:
                await asyncio.sleep(1)
                continue
            except Exception as error:
                log_if_bug(error, f"ship the work of session {session.id}")
                failure = error
            # While build steps remain, the finish stays due, because the user may skip them.
            if self._is_still_at(session, stop) and (failure or not session.queue.left):
                session.shipped_stop = stop
                session.not_shipped_because = str(failure) if failure else None
                if failure:
                    self._ask(session, failure)
        self._registry.announce(session)

    async def _ship(self, session: SessionRecord, stop: int) -> None:
        for topic in (_TOPIC, _BRANCH_TOPIC):
            self._questions.withdraw(session, topic)
        snapshot = await self._work.snapshot(session)
        if not self._is_still_at(session, stop):
            return
        answered, landing = self._send_backs.answered(session), self._landings.latest(session)
        if "landing" in answered and not (landing and landing.needs_approval):
            self._landings.try_again(session, snapshot)
        if "review" in answered:
            self._send_backs.close(session, "review")
        is_reviewed = "review" in answered or is_reviewed_at_each_finish(session)
        if is_reviewed and await self._work.adds_something(session, snapshot):
            waiting = {who: sent for who, sent in session.send_backs.items() if who in answered}
            if not await self._reviews.approves(session, snapshot):
                # The review's findings are a new message, so the agent's next reply will not answer
                # the earlier send-backs.
                for sender, sent in waiting.items():
                    if session.send_backs.get(sender) == sent:
                        self._send_backs.end(session, sender, "not approved")
                return
            snapshot = await self._work.require_unchanged(session, snapshot.commit)
        if not self._is_still_at(session, stop):
            return
        for check in self._checks if session.auto_land or session.auto_pr else ():
            check(session)
        is_complete = not session.queue.left
        if "landing" in self._send_backs.answered(session):
            self._landings.try_again(session, snapshot)
        elif session.auto_land and is_complete and "landing" not in answered:
            with suppress(NothingToLand):
                new = NewLanding(head=snapshot.commit)
                await self._landings.request(session, new, automatic=True)
        for step in self._steps if is_complete or "pull request" in answered else ():
            try:
                await step(session, snapshot)
            except ShepherdError as error:
                log.warning("The work of session %s went no further: %s", session.id, error)

    def _is_still_at(self, session: SessionRecord, stop: int) -> bool:
        """Say whether the agent is still idle at that finish, with no message queued."""
        has_messages = self._registry.queued_messages.get(session.id)
        return session.state.phase_at == stop and not has_messages

    def _ask(self, session: SessionRecord, error: Exception) -> None:
        if isinstance(error, OnAnotherBranch) and session.snapshot:
            title, source = "It does not land by itself", source_of(session.snapshot)
            text = f"{session.branch_note} What would land may not be the agent's work."
            yes = f"Land it from {source}"
            self._questions.ask(session, _BRANCH_TOPIC, title, text, yes, "Leave it")
        else:
            title = "Its work could not go on"
            self._questions.ask(session, _TOPIC, title, str(error), "Try again", "Leave it")

    async def _is_still_on_that_branch(self, session: SessionRecord) -> bool:
        if not await self._is_still_stuck(session):
            return False
        note, why = session.branch_note, session.not_shipped_because
        return bool(note and why and why.startswith(note))

    async def _land_from_that_branch(self, session: SessionRecord, choice: Choice) -> None:
        if choice.yes and (snapshot := session.snapshot):
            new = NewLanding(head=snapshot.commit, from_branch=source_of(snapshot))
            await self._landings.request(session, new)

    async def _is_still_stuck(self, session: SessionRecord) -> bool:
        """Say whether the last finish failed to ship, and nothing has superseded it since."""
        if session.state.phase_at != session.shipped_stop or not session.not_shipped_because:
            return False
        landing = self._landings.latest(session)
        if landing and landing.created_at > session.shipped_stop:
            return False  # The user has taken over.
        try:
            snapshot = await self._work.snapshot(session, "background")
        except ShepherdError:
            return True
        return await self._work.is_unlanded(session, snapshot.commit)

    async def _try_again(self, session: SessionRecord, choice: Choice) -> None:
        if choice.yes:
            session.shipped_stop = 0
            self._start_if_due(session)
        else:
            for sender in self._send_backs.answered(session):
                self._send_backs.end(session, sender, "left")
