"""Decides which changes deserve a notification, and writes its text."""

from typing import Literal

from msgspec import Struct

from shepherd.domain.schedules import Schedule
from shepherd.domain.session import DEFAULT_PROVIDER, SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.text import one_line, visible

_REQUEST_TITLES = {
    "permission": "needs permission",
    "question": "has a question",
    "plan": "has a plan for you",
    "dialog": "needs you",
    "queue": "needs you for its steps",
    "host": "was refused a host",
}
_REASONS = {
    "stalled": "has stalled",
    "limit": "has hit a usage limit",
    "error": "stopped at an error",
    "finished": "has finished",
    "lost": "was lost",
}


class Notice(Struct, frozen=True, kw_only=True):
    title: str
    body: str
    tag: str  # A notification replaces an earlier one with its tag.
    session_id: str | None = None
    urgent: bool = False
    page: str = "/"  # What it opens in the dashboard, unless it has a session.


def of_request(session: SessionRecord, request: OpenRequest) -> Notice:
    return _notice(session, _REQUEST_TITLES[request.kind], request.summary, request.id, urgent=True)


def of_status(session: SessionRecord) -> Notice | None:
    status, reason = session.state.status
    what = _REASONS.get(reason)
    if reason == "exited" and session.state.exit_code:
        what = f"exited with code {session.state.exit_code}"
    is_quiet = session.quiet or (session.open_tasks and not session.state.ended_on_question)
    if what is None or (reason == "finished" and (is_quiet or _queue_takes_over(session))):
        return None
    body = session.state.activity or "Open Shepherd to see more."
    return _notice(session, what, body, session.id, urgent=status == "blocked")


def of_failed_run(schedule: Schedule, why: str) -> Notice:
    title = f'The schedule "{one_line(visible(schedule.title))}" could not run'
    return Notice(
        title=title, body=one_line(visible(why), 300), tag=schedule.id, page="/backlog/schedules"
    )


def _notice(session: SessionRecord, what: str, body: str, tag: str, *, urgent: bool) -> Notice:
    cli = "" if session.agent_provider == DEFAULT_PROVIDER else f" ({session.agent_provider})"
    title, body = f"{session.name}{cli} {what}", one_line(visible(body), 300)
    return Notice(title=title, body=body, tag=tag, session_id=session.id, urgent=urgent)


def _queue_takes_over(session: SessionRecord) -> bool:
    """With steps left, the queue asks for approval, continues the agent or asks the user itself."""
    is_managed = session.keep_going or session.task_id or not session.queue.approved
    return bool(session.queue.left and is_managed)


WebhookFormat = Literal["auto", "ntfy", "slack", "json"]
