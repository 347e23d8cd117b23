"""Automatic reviews of an agent's changes, and the rounds in which it answers them."""

import asyncio
import logging
from contextlib import suppress

from msgspec.structs import replace

from shepherd.domain import shipping_responses as shapes
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.reviews import Review, findings_text
from shepherd.domain.send_backs import MAX_ROUNDS, Ending, explain
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import without_mentions
from shepherd.merge_queue.landings import Landings
from shepherd.providers.claude.reviewer import prompt_for_changes
from shepherd.review.diffs import Diffs
from shepherd.review.reviewer import Reviewer
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.requests.questions import Questions, Topic
from shepherd.sessions.work.snapshots import Work
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)

TOPIC = "review"


class Reviews:
    def __init__(
        self,
        registry: SessionRegistry,
        work: Work,
        diffs: Diffs,
        reviewer: Reviewer,
        send_backs: SendBacks,
        landings: Landings,
        questions: Questions,
    ) -> None:
        self._registry, self._work, self._diffs = registry, work, diffs
        self._reviewer, self._send_backs, self._questions = reviewer, send_backs, questions
        self._landings = landings
        self._running: dict[str, asyncio.Task[None]] = {}
        questions.topics[TOPIC] = Topic(self._decide, self._objects)
        send_backs.on_ended["review"] = self._send_back_ended

    def reconcile(self) -> None:
        for session in self._registry.sessions.values():
            if session.review and session.review.state == "running":
                self._begin(session, session.review)

    async def stop(self) -> None:
        running = list(self._running.values())
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def start(self, session: SessionRecord, *, send_back: bool) -> shapes.Review:
        """Review the work as it stands, even if it has a verdict."""
        snapshot = await self._work.snapshot(session)
        if not await self._work.adds_something(session, snapshot):
            raise WrongState(f"{session.name} has changed nothing, so there is nothing to review.")
        session.review_rounds = 0
        review = self._open(session, snapshot, goes_back=send_back or session.auto_review)
        await self._registry.db.committed()
        return review.response(snapshot.tree, 0)

    async def approves(self, session: SessionRecord, snapshot: Snapshot) -> bool:
        """Wait for the verdict on these files. Findings go to the agent or the user."""
        last = session.review
        if last and last.tree == snapshot.tree and last.state == "changes":
            self._follow_up(session, may_go_back=True)  # The agent has changed nothing since.
        elif not (last and last.tree == snapshot.tree and last.state != "failed"):
            self._open(session, snapshot, goes_back=True)
        elif last.state == "running" and session.id not in self._running:
            self._begin(session, last)
        while running := self._running.get(session.id):
            await asyncio.wait([running])
        review = session.review
        return bool(review and review.tree == snapshot.tree and review.state == "approved")

    def send_findings(self, session: SessionRecord) -> str:
        require_own_terminal(session)
        review = session.review
        if review is None or not (review.findings or review.state == "changes"):
            raise WrongState(f"{session.name} has no findings to send. Run `shepherd review`.")
        self._questions.withdraw(session, TOPIC)
        session.review_rounds += 1
        self._store(session, replace(review, goes_back=True, note=None))
        words = (
            f"An automatic reviewer has read your changes.\n\n{findings_text(review)}\n\n"
            "Fix what is right in that, say why if something is not, and end your turn."
        )
        return self._send_backs.send(session, "review", without_mentions(words))

    def _open(self, session: SessionRecord, snapshot: Snapshot, *, goes_back: bool) -> Review:
        self._questions.withdraw(session, TOPIC)
        review = Review(
            state="running",
            head=snapshot.commit,
            tree=snapshot.tree,
            started_at=now_ms(),
            updated_at=now_ms(),
            goes_back=goes_back,
        )
        self._store(session, review)
        self._begin(session, review)
        return review

    def _begin(self, session: SessionRecord, review: Review) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            if self._running.get(session.id) is task:
                del self._running[session.id]

        if earlier := self._running.get(session.id):
            earlier.cancel()
        self._running[session.id] = asyncio.create_task(self._run(session, review))
        self._running[session.id].add_done_callback(forget)

    async def _run(self, session: SessionRecord, review: Review) -> None:
        try:
            diff = await self._diffs.of(session, head=review.head)
            prompt = prompt_for_changes(diff, session.prompt)
            verdict = await self._reviewer.judge(session, review.head, prompt)
        except Exception as error:
            if not isinstance(error, ShepherdError | OSError):
                log.exception("Could not review session %s", session.id)
            review = replace(review, state="failed", summary=str(error))
        else:
            state = "approved" if verdict.approved else "changes"
            review = replace(
                review, state=state, summary=verdict.summary, findings=verdict.findings
            )
        needs_follow_up = review.state != "approved" and review.goes_back
        with suppress(ShepherdError):  # The work may have landed while the reviewer read it.
            needs_follow_up = needs_follow_up and await self._landings.lacks(session, review.head)
        self._store(session, review)
        if review.state == "approved":
            session.review_rounds = 0
        elif needs_follow_up:
            has_moved_on = session.user_prompt_at > review.started_at and not session.auto_review
            self._follow_up(session, may_go_back=not has_moved_on)

    def _follow_up(self, session: SessionRecord, *, may_go_back: bool) -> None:
        review, rounds = session.review, session.review_rounds
        assert review is not None
        if review.state == "failed":
            title, text, yes = "Its review has failed", review.summary, "Review it again"
        elif may_go_back and rounds < MAX_ROUNDS and not session.state.ended:
            self.send_findings(session)
            return
        else:
            title = "The reviewer asks for changes" + (
                f" after {rounds} rounds" if rounds > 1 else ""
            )
            text, yes = findings_text(review), "Send the findings to the agent"
        self._questions.ask(session, TOPIC, title, text, yes, "Leave it")

    async def _objects(self, session: SessionRecord) -> bool:
        """Say whether the last review still stands between the work and its base."""
        review = session.review
        if review is None or review.state not in ("changes", "failed"):
            return False
        return await self._landings.lacks(session, review.head)

    def _send_back_ended(self, session: SessionRecord, ending: Ending) -> None:
        if session.review and not is_reviewed_at_each_finish(session):
            note = explain(ending, "its work is not reviewed again by itself")
            self._store(session, replace(session.review, note=note))
        if session.review and session.review.state == "changes" and ending == "undelivered":
            self._follow_up(session, may_go_back=False)

    async def _decide(self, session: SessionRecord, yes: bool) -> None:
        if yes and session.review and session.review.state == "failed":
            await self.start(session, send_back=True)
        elif yes:
            self.send_findings(session)

    def _store(self, session: SessionRecord, review: Review) -> None:
        session.review = replace(review, updated_at=now_ms())
        if review.state == "approved":
            session.shipped_stop = 0  # What waited for an approval can go on.
        self._registry.announce(session)


def is_reviewed_at_each_finish(session: SessionRecord) -> bool:
    """Work that leaves by itself also stays under review while the reviewer objects to it."""
    review = session.review
    objects = review and review.goes_back and review.state == "changes"
    return session.auto_review or bool(objects and (session.auto_land or session.auto_pr))
