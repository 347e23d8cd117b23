"""Stores the steps that an agent proposes, asks for approval, and nudges an agent that stops."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from shepherd.domain import build_queue, mcp, queue_tools, responses
from shepherd.domain import observations as seen
from shepherd.domain.build_queue import BuildQueue
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.events import McpToolCalled, QueueChanged, SidecarConnected
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.text import counted
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.status.links import Links
from shepherd.settings import Settings
from shepherd.sidecar import wire
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms

_APPROVAL, _STOPPED = "approval", "stopped"
_EDITED = "The user has edited your steps. Do only those that are left, in the order below."
_NUDGE = "You stopped with steps left. Go on, or skip and say why."


@dataclass(eq=False)
class BuildQueues:
    """Methods never wait for a commit, so await `Database.committed` before responding."""

    _events: EventBus
    _links: Links
    _registry: SessionRegistry
    _outbox: Outbox
    _questions: Questions
    _settings: Settings

    def __post_init__(self) -> None:
        self._questions.register("queue", self._decide, forward=None)
        self._events.on(SidecarConnected, lambda event: self._send_approval(event.session))
        self._events.on_before_commit(McpToolCalled, self._tool_called)

    def write(
        self,
        session: SessionRecord,
        steps: Any,
        *,
        by_user: bool = False,
        revision: int | None = None,
    ) -> None:
        """Replace the steps. With ``revision``, refuse if they have changed since that one."""
        _require_not_archived(session)
        _require_revision(session, revision, "Look again, then save your edit.")
        before, queue = session.queue, build_queue.rewrite(session.queue, steps, by_user=by_user)
        if self._settings.queue_auto_approve and queue.steps:
            queue = replace(queue, approved=True)
        self._change(session, queue)
        if queue.approved and by_user and queue != before:
            self._withdraw(session)
            if queue.left or _is_working(session):
                self._prompt_to_continue(session, _EDITED)
        elif not queue.approved and (queue.revision != before.revision or not _request_of(session)):
            self._withdraw(session)
            if count := len(queue.steps):
                self._ask(session, _APPROVAL, f"Approve {counted(count, 'step')}")

    def set_status(
        self, session: SessionRecord, step_id: Any, status: Any, *, by_user: bool = False
    ) -> None:
        _require_not_archived(session)
        before = session.queue
        self._change(session, build_queue.set_status(before, step_id, status, by_user=by_user))
        if not by_user or session.queue == before:
            return
        if _is_working(session):  # A stopped agent gets the edits with its next nudge.
            self._prompt_to_continue(session, _EDITED)
        elif _request_of(session):  # The open request lists the old steps.
            self._withdraw(session)
            self._ask_about_stop(session)

    def approve(self, session: SessionRecord, revision: int | None = None) -> None:
        _require_not_archived(session)
        _require_revision(session, revision, "Look again, then approve.")
        if not session.queue.approved:
            self._withdraw(session, answered=True)
            self._change(session, replace(session.queue, approved=True))
            self._prompt_to_continue(session, "Your steps are approved, perhaps after edits.")

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        request, allow, message = choice
        self._withdraw(session, answered=True)
        if allow and request.digest == _APPROVAL:
            self.approve(session)
        elif allow:
            session.nudges = 0
            self._prompt_to_continue(session, "Go on with your steps.")
        if message and session.workspace:
            opening = "About your steps" if allow else "I have not approved going on"
            self._outbox.enqueue(session, f"{opening}: {message}")

    def call(self, session: SessionRecord, call: mcp.ToolCall) -> responses.Json:
        """Carry out an agent's MCP call, and return the reply."""
        try:
            if call.name == queue_tools.WRITE:
                self.write(session, call.arguments.get("steps"))
            else:
                self.set_status(session, call.arguments.get("stepId"), call.arguments.get("status"))
        except ShepherdError as error:
            return mcp.text_reply(call, error)
        passed_over = [step.id for step in session.queue.passed_over]
        return queue_tools.queue_reply(call, dict(session.queue.response(session.id)), passed_over)

    def _tool_called(self, event: McpToolCalled) -> None:
        session, call = event.session, event.call
        if call.name not in (queue_tools.WRITE, queue_tools.STEP):
            return
        reply = self.call(session, call)
        self._send_approval(session)  # Before the reply, so it applies to the next tool call.
        self._links.respond(session.id, event.seq, reply)
        if call.name == queue_tools.WRITE and event.is_late:
            # The tool call has timed out, so send the agent its result as a message.
            if problem := mcp.problem_in(reply):
                self._outbox.enqueue(session, f"Your steps were not saved: {problem}")
            elif session.queue.approved:
                self._prompt_to_continue(session, "Your steps are approved.")

    def _send_approval(self, session: SessionRecord) -> None:
        self._links.send(session.id, wire.Approval(session.queue.approved, session.spooled))

    def check(self, session: SessionRecord) -> None:
        """Nudge the agent or ask the user, once per stop, if approved steps remain."""
        state, left = session.state, len(session.queue.left)
        request = _request_of(session)
        if request and request.digest == _STOPPED and session.tended_stop != state.phase_at:
            self._withdraw(session)  # The request was about an earlier stop.
        if state.status != ("done", "finished"):
            return
        waits = state.all_requests or self._registry.queued_messages.get(session.id)
        if waits or not (left and session.queue.approved) or session.tended_stop == state.phase_at:
            return
        session.tended_stop = state.phase_at
        done = len(session.queue.steps) - left
        if done > session.most_steps_done:  # Progress resets the count of nudges.
            session.most_steps_done, session.nudges = done, 0
        self._registry.save(session)
        may_nudge = session.keep_going and session.nudges < self._settings.keep_going_max
        if may_nudge and not state.ended_on_question:
            session.nudges += 1
            self._prompt_to_continue(session, _NUDGE)
        elif session.keep_going or session.task_id:
            self._ask_about_stop(session)

    def _ask_about_stop(self, session: SessionRecord) -> None:
        if left := len(session.queue.left):
            how = "Asked something" if session.state.ended_on_question else "Stopped"
            self._ask(session, _STOPPED, f"{how} with {counted(left, 'step')} left")

    def _change(self, session: SessionRecord, queue: BuildQueue) -> None:
        if queue == session.queue:
            return
        session.queue = queue
        self._events.publish(QueueChanged(queue.response(session.id), session))
        self._registry.announce(session)
        self._send_approval(session)

    def _ask(self, session: SessionRecord, why: str, summary: str) -> None:
        queue = session.queue.response(session.id)
        details = {"why": why, "steps": queue["steps"], "revision": queue["revision"]}
        asked = seen.StepsNeedUser(
            at=now_ms(), why=why, summary=summary, input=details, is_plan=why == _APPROVAL
        )
        self._registry.observe(session, asked)

    def _withdraw(self, session: SessionRecord, *, answered: bool = False) -> None:
        if request := _request_of(session):
            closed = seen.Answered(at=now_ms(), request_id=request.id, withdrawn=not answered)
            self._registry.observe(session, closed)

    def _prompt_to_continue(self, session: SessionRecord, opening: str) -> None:
        if session.workspace:
            lines = [
                f"- {s.id}: {s.title}" + (f"\n  {s.detail}" if s.detail else "")
                for s in session.queue.left
            ]
            closing = f"Mark each with {queue_tools.STEP} as you go." if lines else "None is left."
            self._outbox.enqueue(session, "\n".join([f"{opening} {closing}", *lines]))


def _request_of(session: SessionRecord) -> OpenRequest | None:
    return next((r for r in session.state.side_requests if r.kind == "queue"), None)


def _is_working(session: SessionRecord) -> bool:
    return session.state.phase == "working"


def _require_revision(session: SessionRecord, revision: int | None, remedy: str) -> None:
    if revision not in (None, session.queue.revision):
        raise WrongState(f"The steps have changed since you saw them. {remedy}")


def _require_not_archived(session: SessionRecord) -> None:
    if session.archived_at:
        raise WrongState(f"{session.name} is archived. Bring it back with `shepherd restore`.")
