"""Automatic reviews of an agent's changes, and the rounds in which it answers them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from shepherd.domain import shipping_responses
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.events import ReviewApproved, SendBackEnded, StateLoaded
from shepherd.domain.reviews import Review, findings_text
from shepherd.domain.send_backs import MAX_ROUNDS, explain
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import without_mentions
from shepherd.review.diffs import Diffs
from shepherd.review.reviewer import Reviewer
from shepherd.review.verdicts import prompt_for_changes
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.snapshots import Work
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.clock import now_ms

TOPIC = "review"


@dataclass(eq=False)
class Reviews:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _work: Work
    _diffs: Diffs
    _reviewer: Reviewer
    _send_backs: SendBacks
    _questions: Questions

    def __post_init__(self) -> None:
        self._running = self._background.runner("reviews")
        self._questions.register(TOPIC, self._decide, self._still_blocks)
        self._events.on(StateLoaded, self._resume)
        self._events.on_before_commit(SendBackEnded, self._send_back_ended)

    def _resume(self, _: StateLoaded) -> None:
        for session in self._registry.sessions.values():
            if session.review and session.review.state == "running":
                self._begin(session, session.review)

    async def start(self, session: SessionRecord, *, send_back: bool) -> shipping_responses.Review:
        """Review the current work, even if it has been reviewed already."""
        snapshot = await self._work.snapshot(session)
        if not await self._work.adds_something(session, snapshot):
            raise WrongState(f"{session.name} has changed nothing, so there is nothing to review.")
        session.review_rounds = 0
        review = self._open(session, snapshot, goes_back=send_back or session.auto_review)
        await self._db.committed()
        return review.response(snapshot.tree, 0)

    async def approves(self, session: SessionRecord, snapshot: Snapshot) -> bool:
        """Wait for the verdict on these files. Findings go to the agent or the user."""
        last = session.review
        if last is None or last.tree != snapshot.tree or last.state == "failed":
            self._open(session, snapshot, goes_back=True)
        elif last.state == "changes":
            self._follow_up(session, may_go_back=True)  # The agent has changed nothing since.
        elif last.state == "running":  # This does nothing if its task is still running.
            self._begin(session, last)
        await self._running.wait(session.id)
        review = session.review
        return bool(review and review.tree == snapshot.tree and review.state == "approved")

    def send_findings(self, session: SessionRecord, *, requested: bool = True) -> str:
        """Return the message's id. Findings that the agent has yet to answer are not sent again."""
        require_own_terminal(session)
        review = session.review
        if review is None or not (review.findings or review.state == "changes"):
            raise WrongState(f"{session.name} has no findings to send. Run `shepherd review`.")
        self._questions.withdraw(session, TOPIC)
        if (sent := session.send_backs.get("review")) and sent.sent_at > review.started_at:
            return sent.message_id
        session.review_rounds += 1
        self._store(session, replace(review, goes_back=True, note=None))
        words = (
            f"An automatic reviewer has read your changes.\n\n{findings_text(review)}\n\n"
            "Fix what is right in that, say why if something is not, and end your turn."
        )
        return self._send_backs.send(
            session, "review", without_mentions(words), requested=requested
        )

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
        self._running.cancel(session.id)
        self._begin(session, review)
        return review

    def _begin(self, session: SessionRecord, review: Review) -> None:
        self._running.start(session.id, partial(self._run, session, review))

    async def _run(self, session: SessionRecord, review: Review) -> None:
        try:
            diff = await self._diffs.of(session, head=review.head)
            prompt = prompt_for_changes(diff, session.prompt)
            verdict = await self._reviewer.judge(session, review.head, prompt)
        except Exception as error:
            log_if_bug(error, f"review session {session.id}")
            review = replace(review, state="failed", summary=str(error))
        else:
            state = "approved" if verdict.approved else "changes"
            review = replace(
                review, state=state, summary=verdict.summary, findings=verdict.findings
            )
        needs_follow_up = review.state != "approved" and review.goes_back
        with suppress(ShepherdError):  # The work may have landed while the reviewer read it.
            needs_follow_up = needs_follow_up and await self._work.is_unlanded(session, review.head)
        self._store(session, review)
        if review.state == "approved":
            session.review_rounds = 0
        elif needs_follow_up:
            has_moved_on = session.user_prompt_at > review.started_at and not session.auto_review
            self._follow_up(session, may_go_back=not has_moved_on)

    def _follow_up(self, session: SessionRecord, *, may_go_back: bool) -> None:
        review, rounds = session.review, session.review_rounds
        assert review is not None
        may_go_back = may_go_back and session.takes_automatic_messages
        if review.state == "failed":
            title, text, yes = "Its review has failed", review.summary, "Review it again"
        elif may_go_back and rounds < MAX_ROUNDS and not session.state.ended:
            self.send_findings(session, requested=False)
            return
        else:
            tries = f" after {rounds} rounds" if rounds > 1 else ""
            title = f"The reviewer asks for changes{tries}"
            text, yes = findings_text(review), "Send the findings to the agent"
        self._questions.ask(session, TOPIC, title, text, yes, "Leave it")

    async def _still_blocks(self, session: SessionRecord) -> bool:
        """Say whether the last review failed or asked for changes, and the work is unlanded."""
        review = session.review
        if review is None or review.state not in ("changes", "failed"):
            return False
        return await self._work.is_unlanded(session, review.head)

    def _send_back_ended(self, event: SendBackEnded) -> None:
        session, ending = event.session, event.ending
        if event.sender != "review":
            return
        if session.review and not is_reviewed_at_each_finish(session):
            note = explain(ending, "its work is not reviewed again by itself")
            self._store(session, replace(session.review, note=note))
        if session.review and session.review.state == "changes" and ending == "undelivered":
            self._follow_up(session, may_go_back=False)

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        if choice.yes and session.review and session.review.state == "failed":
            await self.start(session, send_back=True)
        elif choice.yes:
            self.send_findings(session)

    def _store(self, session: SessionRecord, review: Review) -> None:
        session.review = replace(review, updated_at=now_ms())
        if review.state == "approved":
            self._events.publish(ReviewApproved(session))
        self._registry.announce(session)


def is_reviewed_at_each_finish(session: SessionRecord) -> bool:
    """Say whether each finish triggers a review.

    Besides `auto_review`, this covers work that ships automatically, for as long as the reviewer
    asks for changes to it.
    """
    review = session.review
    wants_changes = review and review.goes_back and review.state == "changes"
    return session.auto_review or bool(wants_changes and (session.auto_land or session.auto_pr))
