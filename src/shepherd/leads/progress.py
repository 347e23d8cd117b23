"""Tells each lead when its tasks have ended, and counts those that it still waits for."""

from dataclasses import dataclass

from shepherd.backlog.tasks import Backlog
from shepherd.domain import events, lead_tools
from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.tasks import Task
from shepherd.domain.text import listing
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.store.event_bus import EventBus

_ENDINGS = {"done": "is done", "failed": "has failed", "cancelled": "was cancelled"}


@dataclass(eq=False)
class LeadProgress:
    _events: EventBus
    _registry: SessionRegistry
    _backlog: Backlog
    _outbox: Outbox

    def __post_init__(self) -> None:
        self._events.on(events.BacklogChanged, self._tasks_changed)
        self._events.on(events.StateLoaded, self._update_all)
        self._events.on_before_commit(events.SessionArchived, self._pause_tasks)

    def tasks_of(self, lead: SessionRecord) -> list[Task]:
        return [task for task in self._backlog.tasks.values() if task.lead_id == lead.id]

    def update(self, lead: SessionRecord) -> None:
        """The message shares a commit with the note that it was sent, so it is sent once."""
        own, news = self.tasks_of(lead), []
        for task in own:
            ending = task.state if task.state in _ENDINGS else None
            if ending != task.reported_state:
                self._backlog.update(task, reported_state=ending)
                news += [f"The task {task.id} {_ENDINGS[ending]}."] if ending else []
        count = sum(task.state in ("waiting", "running") for task in own)
        if news and not lead.archived_at:
            if held := [task.id for task in own if task.state == "held"]:
                news.append(f"These cannot start until the user steps in: {', '.join(held)}.")
            news.append(f"Still to come: {count}." if count else "No other task is under way.")
            self._outbox.enqueue(lead, f"{' '.join(news)} Read results with {lead_tools.RESULT}.")
        self._set_open_tasks(lead, count)

    def require_no_task_left(self, lead: SessionRecord) -> None:
        if left := [task.title for task in self.tasks_of(lead) if task.state in ("failed", "held")]:
            raise WrongState(
                f"Its work may be incomplete, because these tasks have failed or are held: "
                f"{listing(left, 3)}. Retry or cancel them in the backlog, or land it yourself."
            )

    def _set_open_tasks(self, session: SessionRecord, count: int) -> None:
        if session.open_tasks != count:
            session.open_tasks = count
            self._registry.announce(session)

    def _tasks_changed(self, event: events.BacklogChanged) -> None:
        for lead_id in {task["leadId"] for task in event.data["tasks"]}:
            if lead := self._registry.sessions.get(lead_id or ""):
                self.update(lead)

    def _update_all(self, _: events.StateLoaded) -> None:
        for session in self._registry.listed():
            if session.can_delegate:
                self.update(session)

    def _pause_tasks(self, event: events.SessionArchived) -> None:
        """Archiving a lead must stop it from starting more agents."""
        for task in self.tasks_of(event.session):
            if task.unstarted:
                self._backlog.update(task, paused=True)
                self._backlog.update_holds()
