"""Pushes and polls pull requests in the background, from stored records that survive a crash."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from shepherd.domain import pulls as rules
from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.events import SendBackEnded
from shepherd.domain.forges import ForgeUnavailable
from shepherd.domain.send_backs import MAX_ROUNDS, explain
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.forges.feedback import PullStatus
from shepherd.forges.pull_requests import TOPIC, PullRequests
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.snapshots import Work
from shepherd.store import forges as stored
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic

_WAIT_PER_SYNC_S = 2


@dataclass(eq=False)
class PullRequestSync:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _pulls: PullRequests
    _archive: Archive
    _work: Work
    _send_backs: SendBacks
    _questions: Questions
    _poll_s: float

    def __post_init__(self) -> None:
        self._busy = self._background.runner("pull request sync")
        self._questions.register(TOPIC, self._decide, self._still_applies)
        self._events.on(SendBackEnded, self._send_back_ended)
        self._background.add_loop(Periodic("pull requests", self._sync_all, self._poll_s))

    async def _sync_all(self) -> None:
        for session_id, record in stored.pulls(self._db).items():
            if (session := self._registry.sessions.get(session_id)) is None:
                stored.forget_pull(self._db, session_id)
            elif _is_due(session, record):
                # Sync one at a time, so that a user's call never queues behind all of them. A slow
                # push continues in the background while the next sync starts.
                sync = partial(self._sync, session)
                await self._busy.run_briefly(session.id, sync, _WAIT_PER_SYNC_S)

    async def push_finished_work(self, session: SessionRecord, snapshot: Snapshot) -> None:
        if not (session.auto_pr or "pull request" in session.send_backs):
            return
        async with self._pulls.locked_record(session) as record:
            if "pull request" in self._send_backs.answered(session):
                self._send_backs.close(session, "pull request")
            elif not session.auto_pr:
                return
            is_pushed = record.number and record.pushes[-1].snapshot == snapshot.commit
            record.wanted = None if is_pushed else rules.PushRequest(snapshot=snapshot)
            record.held = None
            if is_pushed and not self._pulls.is_busy(session):
                record.answering = False
            self._pulls.withdraw(session, record, "push")
        self._start(session)

    def _send_back_ended(self, event: SendBackEnded) -> None:
        session, ending = event.session, event.ending

        async def note() -> None:
            async with self._pulls.locked_record(session) as record:
                if record.answering and "pull request" not in session.send_backs:
                    record.answering = False
                    if not session.auto_pr:
                        why = explain(ending, "its work is not pushed by itself")
                        remedy = "`shepherd pr open` pushes it."
                        self._pulls.note_problem(session, record, f"{why} {remedy}")

        # With `autoPr`, whatever the agent finishes next is pushed, and counts as its answer.
        is_over = not session.auto_pr or ending in ("withdrawn", "undelivered")
        if event.sender == "pull request" and is_over:
            self._busy.start((session.id, ending), note)

    async def _still_applies(self, session: SessionRecord) -> bool:
        async with self._pulls.locked_record(session) as record:
            if record.question == "rounds":
                applies = session.pull_request and session.pull_request["state"] == "open"
            elif record.question == "push" and record.held and not record.wanted:
                applies = await self._work.is_unlanded(session, record.held.snapshot.commit)
            else:
                applies = record.question is not None
            if not applies:
                self._pulls.withdraw(session, record, "rounds", "push")
                record.held = None
            return bool(applies)

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        async with self._pulls.locked_record(session) as record:
            question, record.question = record.question, None
            if question == "push":
                record.wanted, record.held = record.held if choice.yes else None, None
            elif question == "rounds" and choice.yes:
                record.rounds = 0
            elif question == "archive" and choice.yes:
                await self._archive.archive(session)
        self._start(session)

    def _start(self, session: SessionRecord) -> None:
        self._busy.start(session.id, partial(self._sync, session))

    async def _sync(self, session: SessionRecord) -> None:
        pulls = self._pulls
        async with pulls.locked_record(session) as record:
            if record.wanted and session.archived_at and not record.wanted.approved:
                record.wanted = None  # The user has archived the session.
            if record.wanted:
                await self._push(session, record, record.wanted)
            elif record.opening:
                if found := await pulls.pushes.find(record):
                    record.problem = None
                    pulls.follow(session, record, found)
                record.opening = False
            if record.number is not None and _is_due(session, record):
                status = await pulls.poll(session, record)
                await pulls.finish_merged(session, record)
                if session.auto_pr and status.pull.state == "open":
                    await self._send_feedback(session, record, status)

    async def _push(
        self, session: SessionRecord, record: rules.PullRecord, push_request: rules.PushRequest
    ) -> None:
        pulls = self._pulls
        try:
            await pulls.push_and_open(session, record, push_request)
        except StorageFailed:
            raise
        except rules.NothingToPush:
            record.wanted, record.answering = None, False
            pulls.withdraw(session, record, "push")
        except rules.NeedsApproval as risk:
            record.wanted, record.held = None, replace(push_request, approved=True)
            pulls.ask(session, record, "push", "Push this work?", str(risk), "Push", "Do not push")
        except ForgeUnavailable as error:
            # An open pull request shows the error as its note. Without one, ask the user.
            if record.number is None and record.held != push_request:
                record.held, text = push_request, f"{error}\n\nShepherd keeps trying."
                title = "The pull request is not open yet"
                pulls.ask(session, record, "push", title, text, "Try now", "Stop trying")
            raise
        except ShepherdError as error:
            record.wanted, record.answering = None, False
            is_news = (
                isinstance(error, rules.BranchConflict) and error.conflict.key not in record.sent
            )
            if not (is_news and session.auto_pr and record.number):  # Otherwise the agent gets it.
                record.held, title = push_request, "The work is not in a pull request"
                pulls.ask(session, record, "push", title, str(error), "Try again", "Leave it")

    async def _send_feedback(
        self, session: SessionRecord, record: rules.PullRecord, status: PullStatus
    ) -> None:
        """Send new feedback once the agent has answered the last round, so that it is batched."""
        pulls = self._pulls
        waits = record.answering or record.wanted or record.question == "push"
        if waits or session.state.status.reason != "finished" or pulls.is_busy(session):
            return
        items = await pulls.feedback.new(session, record, status, from_anyone=False)
        if not items:
            pulls.withdraw(session, record, "rounds")
        elif record.rounds < MAX_ROUNDS and session.takes_automatic_messages:
            await pulls.send_feedback(session, record, items, record.rounds + 1)
        elif not items.keys() <= record.asked_about:
            record.asked_about |= items.keys()
            text = (
                f"#{record.number} has gone back to the agent {MAX_ROUNDS} times, "
                f"and there is more: see {status.pull.url}"
            )
            if not session.takes_automatic_messages:
                text = f"#{record.number} has new feedback: see {status.pull.url}"
            title = "The pull request still needs work"
            pulls.ask(session, record, "rounds", title, text, "Send it to the agent", "Leave it")


def _is_due(session: SessionRecord, record: rules.PullRecord) -> bool:
    state = session.pull_request["state"] if session.pull_request and record.number else None
    unfinished = state == "open" or (state == "merged" and not record.wound_up)
    return bool(record.wanted or record.opening or unfinished)
