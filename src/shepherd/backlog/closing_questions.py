"""A task whose agent ends with a question is not done until the user replies or says so."""

from dataclasses import dataclass

from shepherd.backlog.tasks import Backlog
from shepherd.domain.session import SessionRecord
from shepherd.domain.tasks import MAX_ANSWER_CHARS, Task
from shepherd.domain.tokens import redact
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.store import timeline
from shepherd.store.database import Database

_TOPIC = "task"
_NOTE = "Its agent ended with a question, and waits for you."


@dataclass(eq=False)
class ClosingQuestions:
    _db: Database
    _registry: SessionRegistry
    _backlog: Backlog
    _questions: Questions

    def __post_init__(self) -> None:
        self._questions.register(_TOPIC, self._decide, self._still_applies)

    def blocks(self, task: Task, session: SessionRecord) -> bool:
        """Open or withdraw the task's question as needed, and say whether the task must wait."""
        stop, waits = session.state.phase_at, self.is_unanswered(session)
        if task.asked_at is not None and not (waits and task.asked_at == stop):
            self._questions.withdraw(session, _TOPIC)
            note = None if task.note == _NOTE else task.note
            self._backlog.update(task, asked_at=None, note=note)
        if waits and task.asked_at is None:
            self._backlog.update(task, state="running", note=_NOTE, asked_at=stop)
            self._questions.ask(
                session,
                _TOPIC,
                "Its agent ended with a question. Send it a reply, or say how the task went",
                final_answer(self._db, session),
                "Mark the task as done",
                "Mark the task as failed",
            )
        return waits

    async def _still_applies(self, session: SessionRecord) -> bool:
        task = self._open_task(session)
        return task is not None and task.asked_at == session.state.phase_at

    def is_unanswered(self, session: SessionRecord) -> bool:
        task, state = self._open_task(session), session.state
        if task is None or state.status.reason != "finished" or not state.ended_on_question:
            return False
        # With steps left, the build queue asks instead.
        has_more_work = session.queue.left or self._registry.queued_messages.get(session.id)
        return not has_more_work and task.accepted_at != state.phase_at

    def _open_task(self, session: SessionRecord) -> Task | None:
        task = self._backlog.task_of(session)
        return task if task and task.state in ("running", "failed") else None

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        task = self._open_task(session)
        if task is None or not self.is_unanswered(session):  # The user has also sent a reply.
            return
        if choice.yes:
            self._backlog.update(task, accepted_at=task.asked_at)
            self._registry.announce(session)  # Its work may now be reviewed and landed.
        else:
            note = "Its agent's question was not answered."
            self._backlog.update(task, state="failed", note=note)


def final_answer(db: Database, session: SessionRecord) -> str:
    """Return the agent's last message. Without hooks, only its beginning is known."""
    seq = timeline.last_finish(db, session.id)
    event = timeline.whole(db, session, seq) if seq else None
    text = (event and event["display"].get("text")) or session.state.message
    if len(text) > MAX_ANSWER_CHARS:  # An answer ends with its conclusion or its question.
        text = f"[The start is left out.]\n{text[-MAX_ANSWER_CHARS:]}"
    return redact(text.encode()).decode()
