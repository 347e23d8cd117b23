"""Lists open requests, and answers each by its id."""

from contextlib import suppress

from shepherd.claude import decisions
from shepherd.domain import observations as seen
from shepherd.domain import shapes
from shepherd.domain.answers import Answer, option_index
from shepherd.domain.errors import BadInput, NotFound, ToolFailed, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.hosts.every import Hosts
from shepherd.services.bodies import NewAnswer
from shepherd.services.budgets import Budgets
from shepherd.services.build_queues import BuildQueues
from shepherd.services.dialogs import DialogKeys
from shepherd.services.network import Network
from shepherd.services.outbox import Outbox
from shepherd.services.poller import Poller
from shepherd.services.questions import Questions
from shepherd.services.sessions import Sessions
from shepherd.services.supervisor import Supervisor, request_shape, require_own_terminal
from shepherd.store import requests
from shepherd.tools.clock import now_ms


class Requests:
    def __init__(
        self,
        supervisor: Supervisor,
        poller: Poller,
        hosts: Hosts,
        sessions: Sessions,
        outbox: Outbox,
        network: Network,
        queues: BuildQueues,
        budgets: Budgets,
        questions: Questions,
    ) -> None:
        self._supervisor, self._poller, self._hosts = supervisor, poller, hosts
        self._sessions, self._outbox, self._network = sessions, outbox, network
        self._queues, self._budgets, self._questions = queues, budgets, questions

    def listed(self) -> list[shapes.Request]:
        db = self._supervisor.db
        found = [
            request_shape(session, request, requests.input_of(db, request.id))
            for session in self._supervisor.listed()
            for request in session.state.users_requests
        ]
        return sorted(found, key=lambda request: request["createdAt"])

    async def answer(self, request_id: str, new: NewAnswer) -> None:
        """Return once the agent has the answer. Raises WrongState if another came first."""
        supervisor = self._supervisor
        session_id = requests.session_of(supervisor.db, request_id)
        if session_id is None:
            raise NotFound("request not found", "List the open ones with `shepherd requests`.")
        session, answer = supervisor.get(session_id), _checked(new)
        if _still_open(session, request_id).kind in ("host", "queue"):
            await supervisor.links.wait_for(session)  # It is the sidecar that lets the agent go on.
        if not (request := _still_open(session, request_id)).is_the_agents:
            await self._decide(session, request, answer)
            await supervisor.db.committed()
            return
        async with supervisor.keyboard[session.id]:
            with suppress(ToolFailed):  # The terminal may have just answered it.
                await self._poller.look_now(session)
            request = _still_open(session, request_id)
            details = requests.input_of(supervisor.db, request_id)
            if request.kind == "plan":
                details.pop("review", None)  # The rest goes back as the tool's input.
            if not await self._through_hook(session, request, details, answer):
                await self._through_keys(session, request, details, answer)
        await supervisor.db.committed()

    async def _decide(self, session: SessionRecord, request: OpenRequest, answer: Answer) -> None:
        """Settle what Shepherd itself has asked. Where it offers options, the first is its yes."""
        options = tuple(requests.input_of(self._supervisor.db, request.id).get("options", ()))
        chosen = 0 if answer.option is None else option_index(options, answer.option)
        yes = answer.decision == "allow" and chosen == 0
        if request.origin == "consent":
            await self._sessions.decide_consent(session, request.id, agreed=yes)
        elif request.origin == "budget":
            self._budgets.decide(session, request, go_on=yes)
        elif request.origin == "question":
            if answer.message and session.workspace:
                await self._outbox.send(session, answer.message)
            await self._questions.decide(session, _still_open(session, request.id), yes=yes)
        elif request.kind == "queue":
            self._queues.decide(session, request, allow=yes, message=answer.message)
        else:
            await self._network.decide(session, request, allow=yes)
            if answer.message:
                await self._outbox.send(session, f"About {request.digest}: {answer.message}")

    async def _through_hook(
        self, session: SessionRecord, request: OpenRequest, details: shapes.Json, answer: Answer
    ) -> bool:
        """Say whether a held hook took the answer."""
        if request.hold is None:
            return False
        response = decisions.hook_response(request, details, answer)
        self._remember(session, request, answer)
        how = await self._supervisor.links.answer(session.id, request.hold, response)
        if how is None:
            raise WrongState(
                f"{session.name} has not confirmed the answer. If the request stays open, "
                "try again or answer in its terminal."
            )
        if how == "dropped":
            raise _gone()
        return how == "answered"

    async def _through_keys(
        self, session: SessionRecord, request: OpenRequest, details: shapes.Json, answer: Answer
    ) -> None:
        require_own_terminal(session)
        if answer.permission_mode:
            raise BadInput("This request is answered with keys, so choose an `option`, not a mode.")
        self._remember(session, request, answer)
        await DialogKeys(self._poller, self._hosts.of(session), session).answer(
            request, details, answer
        )
        self._supervisor.observe(session, seen.Answered(at=now_ms(), request_id=request.id))
        if answer.decision == "deny" and answer.message and request.kind != "dialog":
            await self._outbox.send(session, f"I said no: {answer.message}")

    def _remember(self, session: SessionRecord, request: OpenRequest, answer: Answer) -> None:
        if answer.remember and answer.decision == "allow" and request.likeness:
            remembered = seen.Remembered(at=now_ms(), likeness=request.likeness)
            self._supervisor.observe(session, remembered)


def _checked(new: NewAnswer) -> Answer:
    decision = new.decision or ("allow" if new.answers or new.option is not None else None)
    if decision is None:
        raise BadInput("An answer needs a `decision`: `allow` or `deny`.")
    return Answer(decision=decision, **new.model_dump(exclude={"decision"}))


def _still_open(session: SessionRecord, request_id: str) -> OpenRequest:
    if request := session.state.request(request_id):
        return request
    raise _gone()


def _gone() -> WrongState:
    return WrongState(
        "That request is answered or gone. List the open ones with `shepherd requests`."
    )
