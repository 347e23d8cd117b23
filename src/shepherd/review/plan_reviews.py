"""Has the reviewer read a plan, or a build queue's steps, before the user is asked about it."""

from dataclasses import dataclass
from functools import partial

from shepherd.domain import events, responses
from shepherd.domain import observations as seen
from shepherd.domain.answers import Answer
from shepherd.domain.reviews import MAX_PLAN_ROUNDS, Review, findings_text
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.text import without_mentions
from shepherd.providers import registry as providers
from shepherd.review.reviewer import Reviewer
from shepherd.review.verdicts import prompt_for_plan
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.sessions.work.snapshots import Work
from shepherd.store import requests
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.clock import now_ms


@dataclass(eq=False)
class PlanReviews:
    _db: Database
    _events: EventBus
    _background: Background
    _links: Links
    _registry: SessionRegistry
    _work: Work
    _reviewer: Reviewer
    _outbox: Outbox

    def __post_init__(self) -> None:
        self._running = self._background.runner("plan reviews")
        self._events.on_session(
            (events.StatusChanged, events.ActivityChanged, events.QueueChanged), self._start_if_due
        )
        self._events.on(
            events.StateLoaded, lambda _: [*map(self._start_if_due, self._registry.listed())]
        )

    def _start_if_due(self, session: SessionRecord) -> None:
        if session.review_plans and _withheld(session):
            self._running.start(session.id, partial(self._review_all, session))

    async def _review_all(self, session: SessionRecord) -> None:
        while request := _withheld(session):
            details = requests.input_of(self._db, request.id)
            review = await self._judge(session, details)
            if request_now := session.state.request(request.id):  # Unless answered in the terminal.
                await self._act(session, request_now, details, review)

    async def _judge(self, session: SessionRecord, details: responses.Json) -> Review:
        steps = (f"- {step['title']}\n  {step['detail']}" for step in details.get("steps", ()))
        try:
            prompt = prompt_for_plan(str(details.get("plan") or "\n".join(steps)), session.prompt)
            snapshot = await self._work.snapshot(session)
            verdict = await self._reviewer.judge(session, snapshot.commit, prompt)
        except Exception as error:
            log_if_bug(error, f"review the plan of session {session.id}")
            return Review(state="failed", head="", tree="", updated_at=0, summary=str(error))
        return Review(
            state="approved" if verdict.approved else "changes",
            head=snapshot.commit,
            tree=snapshot.tree,
            updated_at=now_ms(),
            summary=verdict.summary,
            findings=verdict.findings,
        )

    async def _act(
        self, session: SessionRecord, request: OpenRequest, details: responses.Json, review: Review
    ) -> None:
        if review.state == "changes" and session.plan_rounds < MAX_PLAN_ROUNDS:
            session.plan_rounds += 1
            if await self._send_back(session, request, details, review):
                return
        if session.state.request(request.id):
            rounds, session.plan_rounds = session.plan_rounds, 0
            details |= {"review": review.response(review.tree, rounds)}
            requests.set_input(self._db, request.id, details)
            revealed = seen.RequestRevealed(at=now_ms(), request_id=request.id)
            self._registry.observe(session, revealed)
            self._registry.announce(session)

    async def _send_back(
        self, session: SessionRecord, request: OpenRequest, details: responses.Json, review: Review
    ) -> bool:
        words = (
            "An automatic reviewer has read your plan, and the user has not seen it yet.\n\n"
            f"{findings_text(review)}\n\nRevise the plan, and present it again."
        )
        if request.kind == "queue":
            self._registry.observe(session, seen.Answered(at=now_ms(), request_id=request.id))
            self._outbox.enqueue(session, without_mentions(words))
            return True
        if request.hold is None:
            return False
        refusal = Answer(decision="deny", message=words)
        response = providers.of(session).response_to(request, details, refusal)
        return await self._links.answer(session.id, request.hold, response) == "answered"


def _withheld(session: SessionRecord) -> OpenRequest | None:
    plans = (request for request in session.state.all_requests if request.kind != "permission")
    return next((request for request in plans if request.withheld), None)
