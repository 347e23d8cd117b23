"""Has the reviewer read a plan, or a build queue's steps, before the user is asked about it."""

import asyncio
import logging

from shepherd.domain import observations as seen
from shepherd.domain import responses
from shepherd.domain.answers import Answer
from shepherd.domain.errors import ShepherdError
from shepherd.domain.reviews import MAX_PLAN_ROUNDS, Review, findings_text
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.text import without_mentions
from shepherd.providers.claude import decisions
from shepherd.providers.claude.reviewer import prompt_for_plan
from shepherd.review.reviewer import Reviewer
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry, request_response
from shepherd.sessions.work.snapshots import Work
from shepherd.store import requests
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)


class PlanReviews:
    def __init__(
        self, registry: SessionRegistry, work: Work, reviewer: Reviewer, outbox: Outbox
    ) -> None:
        self._registry, self._work, self._reviewer = registry, work, reviewer
        self._outbox = outbox
        self._running: dict[str, asyncio.Task[None]] = {}
        for event in ("session:status", "session:activity"):
            registry.stream.listen(event, lambda data: self._look(data["id"]))
        registry.stream.listen("queue:update", self._steps_changed)

    def reconcile(self) -> None:
        for session in self._registry.listed():
            self._look(session.id)

    async def stop(self) -> None:
        running = list(self._running.values())
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def _steps_changed(self, data: responses.Json) -> None:
        asyncio.get_running_loop().call_soon(self._look, data["sessionId"])  # Its request follows.

    def _look(self, session_id: str) -> None:
        session = self._registry.sessions.get(session_id)
        if (
            session
            and session.review_plans
            and session_id not in self._running
            and _withheld(session)
        ):
            self._running[session_id] = asyncio.create_task(self._work_through(session))

    async def _work_through(self, session: SessionRecord) -> None:
        try:
            while request := _withheld(session):
                details = requests.input_of(self._registry.db, request.id)
                review = await self._judge(session, details)
                if request_now := session.state.request(request.id):  # Else the terminal was first.
                    await self._act(session, request_now, details, review)
        finally:
            del self._running[session.id]

    async def _judge(self, session: SessionRecord, details: responses.Json) -> Review:
        steps = (f"- {step['title']}\n  {step['detail']}" for step in details.get("steps", ()))
        try:
            prompt = prompt_for_plan(str(details.get("plan") or "\n".join(steps)), session.prompt)
            snapshot = await self._work.snapshot(session)
            verdict = await self._reviewer.judge(session, snapshot.commit, prompt)
        except Exception as error:
            if not isinstance(error, ShepherdError | OSError):
                log.exception("Could not review the plan of session %s", session.id)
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
        registry = self._registry
        if review.state == "changes" and session.plan_rounds < MAX_PLAN_ROUNDS:
            session.plan_rounds += 1
            if await self._send_back(session, request, details, review):
                return
        if session.state.request(request.id):
            rounds, session.plan_rounds = session.plan_rounds, 0
            details |= {"review": review.response(review.tree, rounds)}
            requests.set_input(registry.db, request.id, details)
            registry.observe(session, seen.PlanReviewed(at=now_ms(), request_id=request.id))
            registry.stream.publish("request:new", request_response(session, request, details))
            registry.announce(session)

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
        response = decisions.hook_response(request, details, Answer(decision="deny", message=words))
        return await self._registry.links.answer(session.id, request.hold, response) == "answered"


def _withheld(session: SessionRecord) -> OpenRequest | None:
    return next((request for request in session.state.all_requests if request.withheld), None)
