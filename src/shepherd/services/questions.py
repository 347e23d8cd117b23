"""What Shepherd asks its user about a session, without stopping the agent."""

from collections.abc import Awaitable, Callable

from shepherd.domain import observations as seen
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.services.supervisor import Supervisor
from shepherd.tools.clock import now_ms

# Given the session and whether the first option was chosen.
Decide = Callable[[SessionRecord, bool], Awaitable[None]]


class Questions:
    """A session has at most one open question on each topic. It lasts through restarts."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self.on_answer: dict[str, Decide] = {}

    def ask(
        self, session: SessionRecord, topic: str, title: str, text: str, yes: str, no: str
    ) -> None:
        self.withdraw(session, topic)
        if not session.archived_at:
            dialog = seen.Dialog(
                kind="dialog", title=title, text=text, options=(yes, no), input={"topic": topic}
            )
            asked = seen.UserNeeded(at=now_ms(), dialog=dialog, origin="question", key=topic)
            self._supervisor.observe(session, asked)

    def withdraw(self, session: SessionRecord, topic: str) -> None:
        if request := _request_on(session, topic):
            closed = seen.Answered(at=now_ms(), request_id=request.id, withdrawn=True)
            self._supervisor.observe(session, closed)

    async def decide(self, session: SessionRecord, request: OpenRequest, *, yes: bool) -> None:
        self._supervisor.observe(session, seen.Answered(at=now_ms(), request_id=request.id))
        await self.on_answer[request.digest](session, yes)


def _request_on(session: SessionRecord, topic: str) -> OpenRequest | None:
    asked = (r for r in session.state.side_requests if r.origin == "question")
    return next((request for request in asked if request.digest == topic), None)
