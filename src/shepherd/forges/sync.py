"""What happens to pull requests by itself. It goes by the stored record, so it outlasts a crash."""

import asyncio
import logging
from contextlib import suppress

from msgspec.structs import replace

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.forges import ForgeUnavailable
from shepherd.domain.pulls import (
    BranchConflict,
    NeedsApproval,
    NothingToPush,
    PullRecord,
    PushRequest,
)
from shepherd.domain.send_backs import MAX_ROUNDS, Ending, explain
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.forges.feedback import Look
from shepherd.forges.pull_requests import TOPIC, PullRequests
from shepherd.merge_queue.landings import Landings
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Questions, Topic
from shepherd.store import forges as stored
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

_TURN_TIMEOUT_S = 2


class PullRequestSync:
    def __init__(
        self,
        registry: SessionRegistry,
        pulls: PullRequests,
        archive: Archive,
        landings: Landings,
        send_backs: SendBacks,
        questions: Questions,
        poll_s: float,
    ) -> None:
        self._registry, self._db = registry, registry.db
        self._pulls, self._archive = pulls, archive
        self._landings, self._send_backs = landings, send_backs
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._noting: set[asyncio.Task[None]] = set()
        questions.topics[TOPIC] = Topic(self._decide, self._still_applies)
        send_backs.on_ended["pull request"] = self._send_back_ended
        self.loop = Periodic("pull requests", self._pass, poll_s, on_stop=self._cancel_work)

    async def _pass(self) -> None:
        for session_id, record in stored.pulls(self._db).items():
            if (session := self._registry.sessions.get(session_id)) is None:
                stored.forget_pull(self._db, session_id)
            elif session.id not in self._busy and _is_due(session, record):
                # In turn, so that a user's call never queues behind them all. A slow push goes on
                # beside the rest.
                await asyncio.wait([self._start(session)], timeout=_TURN_TIMEOUT_S)

    def _cancel_work(self) -> None:
        for work in (*self._busy.values(), *self._noting):
            work.cancel()

    async def on_ready(self, session: SessionRecord, snapshot: Snapshot) -> None:
        if not (session.auto_pr or "pull request" in session.send_backs):
            return
        async with self._pulls.holding(session) as record:
            if "pull request" in self._send_backs.answered(session):
                self._send_backs.close(session, "pull request")
            elif not session.auto_pr:
                return
            is_pushed = record.number and record.pushes[-1].snapshot == snapshot.commit
            record.wanted = None if is_pushed else PushRequest(snapshot=snapshot)
            record.held = None
            if is_pushed and not self._pulls.is_busy(session):
                record.answering = False
            self._pulls.withdraw(session, record, "push")
        self._start(session)

    def _send_back_ended(self, session: SessionRecord, ending: Ending) -> None:
        async def note() -> None:
            with suppress(StorageFailed):
                async with self._pulls.holding(session) as record:
                    if record.answering and "pull request" not in session.send_backs:
                        record.answering = False
                        if not session.auto_pr:
                            why = explain(ending, "its work is not pushed by itself")
                            remedy = "`shepherd pr open` pushes it."
                            self._pulls.note_problem(session, record, f"{why} {remedy}")

        # With `autoPr`, whatever the agent finishes next is pushed, and counts as its answer.
        if not session.auto_pr or ending in ("withdrawn", "undelivered"):
            task = asyncio.create_task(note())
            self._noting.add(task)
            task.add_done_callback(self._noting.discard)

    async def _still_applies(self, session: SessionRecord) -> bool:
        async with self._pulls.holding(session) as record:
            if record.question == "rounds":
                applies = session.pull_request and session.pull_request["state"] == "open"
            elif record.question == "push" and record.held and not record.wanted:
                applies = await self._landings.lacks(session, record.held.snapshot.commit)
            else:
                applies = record.question is not None
            if not applies:
                self._pulls.withdraw(session, record, "rounds", "push")
                record.held = None
            return bool(applies)

    async def _decide(self, session: SessionRecord, yes: bool) -> None:
        async with self._pulls.holding(session) as record:
            question, record.question = record.question, None
            if question == "push":
                record.wanted, record.held = record.held if yes else None, None
            elif question == "rounds" and yes:
                record.rounds = 0
            elif question == "archive" and yes:
                await self._archive.archive(session)
        self._start(session)

    def _start(self, session: SessionRecord) -> asyncio.Task[None]:
        if session.id not in self._busy:
            self._busy[session.id] = asyncio.create_task(self._sync(session))
        return self._busy[session.id]

    async def _sync(self, session: SessionRecord) -> None:
        pulls = self._pulls
        try:
            async with pulls.holding(session) as record:
                if record.wanted and session.archived_at and not record.wanted.approved:
                    record.wanted = None  # Its user has put the work away.
                if record.wanted:
                    await self._push(session, record, record.wanted)
                elif record.opening:
                    if found := await pulls.pushes.find(record):
                        record.problem = None
                        pulls.follow(session, record, found)
                    record.opening = False
                if record.number is not None and _is_due(session, record):
                    look = await pulls.look(session, record)
                    await pulls.wind_up(session, record)
                    if session.auto_pr and look.pull.state == "open":
                        await self._pass_on(session, record, look)
        except ShepherdError as error:
            log.debug("Will look at the pull request of session %s again: %s", session.id, error)
        except Exception:
            log.exception("Could not tend the pull request of session %s", session.id)
        finally:
            del self._busy[session.id]

    async def _push(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest
    ) -> None:
        pulls = self._pulls
        try:
            await pulls.fulfil(session, record, push_request)
        except StorageFailed:
            raise
        except NothingToPush:
            record.wanted, record.answering = None, False
            pulls.withdraw(session, record, "push")
        except NeedsApproval as risk:
            record.wanted, record.held = None, replace(push_request, approved=True)
            pulls.ask(session, record, "push", "Push this work?", str(risk), "Push", "Do not push")
        except ForgeUnavailable as error:
            # An open pull request shows the note. With none, nothing else would say it.
            if record.number is None and record.held != push_request:
                record.held, text = push_request, f"{error}\n\nShepherd keeps trying."
                title = "The pull request is not open yet"
                pulls.ask(session, record, "push", title, text, "Try now", "Stop trying")
            raise
        except ShepherdError as error:
            record.wanted, record.answering = None, False
            is_news = isinstance(error, BranchConflict) and error.conflict.key not in record.sent
            if not (is_news and session.auto_pr and record.number):  # Else the agent is told.
                record.held, title = push_request, "The work is not in a pull request"
                pulls.ask(session, record, "push", title, str(error), "Try again", "Leave it")

    async def _pass_on(self, session: SessionRecord, record: PullRecord, look: Look) -> None:
        """Wait for the agent's answer to one round, so that what trickles in shares the next."""
        pulls = self._pulls
        waits = record.answering or record.wanted or record.question == "push"
        if waits or session.state.status[1] != "finished" or pulls.is_busy(session):
            return
        items = await pulls.feedback.new(session, record, look, from_anyone=False)
        if not items:
            pulls.withdraw(session, record, "rounds")
        elif record.rounds < MAX_ROUNDS:
            await pulls.pass_on(session, record, items, record.rounds + 1)
        elif not items.keys() <= record.asked_about:
            record.asked_about |= items.keys()
            text = (
                f"#{record.number} has gone back to the agent {MAX_ROUNDS} times, "
                f"and there is more: see {look.pull.url}"
            )
            title = "The pull request still needs work"
            pulls.ask(session, record, "rounds", title, text, "Send it to the agent", "Leave it")


def _is_due(session: SessionRecord, record: PullRecord) -> bool:
    state = session.pull_request["state"] if session.pull_request and record.number else None
    unfinished = state == "open" or (state == "merged" and not record.wound_up)
    return bool(record.wanted or record.opening or unfinished)
