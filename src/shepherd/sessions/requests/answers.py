"""Lists open requests, and answers each by its id."""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from shepherd.domain import actions, responses
from shepherd.domain import observations as seen
from shepherd.domain.answers import Answer, describe, option_index
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, ToolFailed, WrongState
from shepherd.domain.events import RequestAnswered, RequestClosed
from shepherd.domain.frames import AnsweredRequest
from shepherd.domain.questions import options_of
from shepherd.domain.rule_offers import PastAnswer
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.providers import registry as providers
from shepherd.sessions.input.agents import Agents
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.input.token_guard import TokenGuard
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.requests import same_questions
from shepherd.sessions.requests.presentation import display_of, request_response
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.schemas import NewAnswer
from shepherd.sessions.status.links import Links
from shepherd.sessions.status.poller import Poller
from shepherd.store import requests, rules
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms


class _Attempt(NamedTuple):
    """An answer in flight. It counts only once its request closes as answered."""

    answer: Answer
    decision: str
    likeness: str
    action: actions.Action | None


@dataclass(eq=False)
class Requests:
    _db: Database
    _events: EventBus
    _links: Links
    _registry: SessionRegistry
    _poller: Poller
    _agents: Agents
    _outbox: Outbox
    _questions: Questions
    _tokens: TokenGuard

    def __post_init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # A request has several attempts only if the sidecar has not confirmed an earlier one, which
        # may still take effect.
        self._attempts: dict[str, list[_Attempt]] = {}
        self._events.on_before_commit(RequestClosed, self._closed)

    def listed(self) -> list[responses.Request]:
        found = [
            self.response(session, request)
            for session in self._registry.listed(with_archived=True)
            for request in session.state.visible_requests
        ]
        return sorted(found, key=lambda request: request["createdAt"])

    def response(self, session: SessionRecord, request: OpenRequest) -> responses.Request:
        return request_response(session, request, requests.input_of(self._db, request.id))

    def action_of(self, session: SessionRecord, request: OpenRequest) -> actions.Action | None:
        display = display_of(session, request, requests.input_of(self._db, request.id))
        return actions.of_request(session, request, display)

    def find(self, request_id: str) -> tuple[SessionRecord, OpenRequest]:
        """Return an open request. For a closed one, raise WrongState with what was decided."""
        session_id = requests.session_of(self._db, request_id)
        if session_id is None:
            raise NotFound("request not found", "List the open ones with `shepherd requests`.")
        session = self._registry.get(session_id)
        if request := session.state.request(request_id):
            return session, request
        raise self._too_late(request_id)

    async def answer(self, request_id: str, new: NewAnswer) -> None:
        """Return once the agent has the answer.

        If another answer came first, this one has no effect, and WrongState names the other.
        A yes that is remembered for a repo also answers the agents that ask exactly the same.
        """
        answer = _checked(new)
        self._tokens.check(answer.message or "")
        question = same_questions.question_agreed_to(self._db, *self.find(request_id), answer)
        await self._answer_one(request_id, answer)
        if question:
            await self._agree_for_others(question)

    async def answer_by_rule(self, request_id: str, ruling: seen.Ruling) -> None:
        """Answer only through the request's hook, since a rule must never press keys."""
        reason = f"This was {ruling.description}, which the user has set."
        message = reason if ruling.decision == "deny" else None
        answer = Answer(decision=ruling.decision, message=message, ruling=ruling)
        async with self._locks.setdefault(request_id, asyncio.Lock()):
            session, request = self.find(request_id)
            if any(not each.answer.ruling for each in self._attempts.get(request_id, ())):
                return  # The user's own answer is still on its way.
            self._note_ruling(session, request, ruling)
            await self._db.committed()  # So the timeline names the rule even after a crash.
            await self._through_hook(session, self.find(request_id)[1], {}, answer)
            await self._db.committed()

    def _note_ruling(
        self, session: SessionRecord, request: OpenRequest, ruling: seen.Ruling | None
    ) -> None:
        made = seen.RulingMade(at=now_ms(), request_id=request.id, ruling=ruling)
        self._registry.observe(session, made)

    async def _agree_for_others(self, question: Hashable) -> None:
        async def agree(request_id: str) -> None:
            with suppress(ShepherdError):  # That request stays open, or was answered meanwhile.
                await self._answer_one(request_id, Answer(decision="allow"))

        others = same_questions.requests_asking(self._db, self._registry.listed(), question)
        await asyncio.gather(*map(agree, others))

    async def _answer_one(self, request_id: str, answer: Answer) -> None:
        async with self._locks.setdefault(request_id, asyncio.Lock()):
            session, request = self.find(request_id)
            if request.kind in ("host", "queue"):  # The answer takes effect through the sidecar.
                await self._links.wait_for(session)
            elif request.origin == "question":
                await self._questions.require_current(session, request)
            if request.is_from_agent:
                await self._answer_agent(session, request_id, answer)
            else:
                session, request = self.find(request_id)
                with self._attempt(session, request, answer):
                    await self._decide(session, request, answer)
            await self._db.committed()

    async def _answer_agent(self, session: SessionRecord, request_id: str, answer: Answer) -> None:
        async with self._registry.keyboard[session.id]:
            with suppress(ToolFailed):  # The terminal may have just answered it.
                await self._poller.poll_now(session)
            _, request = self.find(request_id)
            self._note_ruling(session, request, None)
            details = requests.input_of(self._db, request_id)
            if request.kind == "plan":
                details.pop("review", None)  # The rest goes back as the tool's input.
            if not await self._through_hook(session, request, details, answer):
                await self._through_keys(session, request, details, answer)

    async def _decide(self, session: SessionRecord, request: OpenRequest, answer: Answer) -> None:
        """Answer a request from Shepherd itself. If it has options, the first means yes."""
        options = tuple(requests.input_of(self._db, request.id).get("options", ()))
        chosen = 0 if answer.option is None else option_index(options, answer.option)
        choice = Choice(request, answer.decision == "allow" and chosen == 0, answer.message)
        if session.workspace and (message := self._questions.message_for_agent(choice)):
            self._outbox.enqueue(session, message, requested=True)
        await self._questions.decide(session, choice)

    async def _through_hook(
        self, session: SessionRecord, request: OpenRequest, details: responses.Json, answer: Answer
    ) -> bool:
        """Say whether a held hook took the answer."""
        if request.hold is None:
            return False
        response = providers.of(session).response_to(request, details, answer)
        with self._attempt(session, request, answer) as attempts:
            earlier_decisions = [other.decision for other in attempts if other.answer != answer]
            how = await self._links.answer(session.id, request.hold, response)
            if how is None:
                # Keep the attempt after this call, since the answer may still arrive.
                attempts.append(attempts[-1])
                raise WrongState(
                    f"{session.name} has not confirmed the answer, but may still take it. If the "
                    "request stays open, try again or answer in its terminal."
                )
        if how == "dropped":
            raise self._too_late(request.id)
        if how == "answered" and earlier_decisions:
            raise WrongState(
                f"An earlier answer was still on its way to {session.name}, so the request may "
                f"have been {earlier_decisions[0]}. Look at its timeline."
            )
        return how == "answered"

    async def _through_keys(
        self, session: SessionRecord, request: OpenRequest, details: responses.Json, answer: Answer
    ) -> None:
        require_own_terminal(session)
        if answer.permission_mode:
            raise BadInput("This request is answered with keys, so choose an `option`, not a mode.")
        self._attempts.pop(request.id, None)  # The hook ended without using any earlier attempt.
        attempt = self._prepare(session, request, answer)
        agent = self._agents.of(session)
        await providers.of(session).answer_with_keys(agent, request, details, answer)
        # Polling has usually closed the request by now, having seen its dialog go.
        self._registry.observe(session, seen.Answered(at=now_ms(), request_id=request.id))
        self._record(session, request.id, attempt)
        if answer.decision == "deny" and answer.message and request.kind != "dialog":
            await self._outbox.send(session, f"I said no: {answer.message}")

    def _prepare(self, session: SessionRecord, request: OpenRequest, answer: Answer) -> _Attempt:
        options = options_of(request, requests.input_of(self._db, request.id))
        action = None if answer.ruling else self.action_of(session, request)
        return _Attempt(answer, describe(answer, options), request.likeness, action)

    @contextmanager
    def _attempt(
        self, session: SessionRecord, request: OpenRequest, answer: Answer
    ) -> Iterator[list[_Attempt]]:
        """Record this answer as the decision if the request closes as answered within the block."""
        attempt = self._prepare(session, request, answer)
        attempts = self._attempts.setdefault(request.id, [])
        attempts.append(attempt)
        try:
            yield attempts
        finally:
            attempts.pop()
            if not attempts:
                self._attempts.pop(request.id, None)

    def _closed(self, event: RequestClosed) -> None:
        """Record the answer that took effect now, as the agent's next call may be in this batch."""
        attempts = self._attempts.pop(event.data["id"], [])
        is_known = attempts and all(each.answer == attempts[0].answer for each in attempts)
        if is_known and event.data["outcome"] == "answered":
            self._record(event.session, event.data["id"], attempts[0])

    def _record(self, session: SessionRecord, request_id: str, winner: _Attempt) -> None:
        registry, answer = self._registry, winner.answer
        requests.set_decision(self._db, request_id, winner.decision)
        frame: AnsweredRequest = {
            "id": request_id,
            "sessionId": session.id,
            "decision": winner.decision,
        }
        self._events.publish(RequestAnswered(frame, session))
        if winner.action:
            past = PastAnswer(winner.action, answer.decision == "allow", session.id)
            rules.add_answer(self._db, past)
        if answer.remember and answer.decision == "allow" and winner.likeness:
            registry.observe(session, seen.Remembered(at=now_ms(), likeness=winner.likeness))

    def _too_late(self, request_id: str) -> WrongState:
        decision = requests.decision_of(self._db, request_id)
        fate = f"already {decision}" if decision else "answered in the terminal or withdrawn"
        return WrongState(
            f"That request is answered or gone. It was {fate}, so your answer had no effect."
        )


def _checked(new: NewAnswer) -> Answer:
    decision = new.decision or ("allow" if new.answers or new.option is not None else None)
    if decision is None:
        raise BadInput("An answer needs a `decision`: `allow` or `deny`.")
    if new.patterns and not new.always:
        raise BadInput("`patterns` needs `always`: `session`, `repo` or `everywhere`.")
    message = new.message if new.message and new.message.strip() else None
    rest = new.model_dump(exclude={"decision", "message", "always", "patterns"})
    return Answer(decision=decision, message=message, **rest)
