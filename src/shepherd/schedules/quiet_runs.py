"""Archives a scheduled run that has changed nothing, and brings any other to the user.

A run's session starts `quiet`, so that its finish is not announced before its task's outcome is
known. Only a session that is still quiet is archived.
"""

from dataclasses import dataclass
from functools import partial

from shepherd.backlog.tasks import Backlog
from shepherd.domain import events, notices
from shepherd.domain.session import SessionRecord
from shepherd.notifications.notifier import Notifications
from shepherd.sessions.archive import Archive
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import messages
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background


@dataclass(eq=False)
class QuietRuns:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _backlog: Backlog
    _archive: Archive
    _notifications: Notifications

    def __post_init__(self) -> None:
        self._archiving = self._background.runner("quiet runs")
        self._events.on(events.StateLoaded, self._check_all)
        self._events.on(events.BacklogChanged, self._tasks_changed)
        self._events.on_before_commit(events.UserPrompted, self._user_prompted)
        self._events.on_before_commit(events.AnsweredByRule, self._answered_by_rule)
        self._events.on_before_commit(events.SessionArchived, self._archived)

    def _check_all(self, _: events.Event) -> None:
        for session in self._registry.listed():
            if session.quiet and session.id not in self._archiving:
                self._check(session)

    def _tasks_changed(self, event: events.BacklogChanged) -> None:
        if any(task["scheduleId"] for task in event.data["tasks"]):
            self._check_all(event)

    def _check(self, session: SessionRecord) -> None:
        task = self._backlog.task_of(session)
        if task is None or task.state == "cancelled" or task.asked_at is not None:
            self._end_quiet(session)  # The user has stepped in, or gets a request.
        elif task.state == "done" and task.changed_nothing and self._leaves_nothing(session):
            self._archiving.start(session.id, partial(self._archive_run, session))
        elif task.state != "running":
            self._end_quiet(session)
            # Other statuses have been announced as usual.
            if session.state.status.reason == "finished" and (notice := notices.of_status(session)):
                self._notifications.send(notice)

    def _leaves_nothing(self, session: SessionRecord) -> bool:
        delegated = (task for task in self._backlog.tasks.values() if task.lead_id == session.id)
        if not all(task.changed_nothing for task in delegated):
            return False  # Its answer is the report on that work.
        is_whole = session.snapshot and not session.snapshot.blocker
        is_elsewhere = session.branch_note or session.pull_request or session.own_workspace.landed
        is_busy = session.state.status.kind == "running" or session.state.all_requests
        return bool(is_whole) and not (is_elsewhere or is_busy or self._has_users_message(session))

    async def _archive_run(self, session: SessionRecord) -> None:
        try:
            await self._archive.archive(session)
        except Exception:
            self._end_quiet(session)
            raise

    def _user_prompted(self, event: events.UserPrompted) -> None:
        session = event.session
        # The run's own prompt counts as the user's too, and comes before any turn has ended.
        if session.quiet and (session.checkpoint_count or self._has_users_message(session)):
            self._end_quiet(session)

    def _answered_by_rule(self, event: events.AnsweredByRule) -> None:
        """A run that was denied something may have changed nothing for that reason."""
        if event.session.quiet and event.ruling.decision == "deny":
            self._end_quiet(event.session)

    def _archived(self, event: events.SessionArchived) -> None:
        event.session.quiet = False  # So that a restore lasts.

    def _has_users_message(self, session: SessionRecord) -> bool:
        return any(message.from_user for message in messages.of_session(self._db, session.id))

    def _end_quiet(self, session: SessionRecord) -> None:
        session.quiet = False
        self._registry.announce(session)
