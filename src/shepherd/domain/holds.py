"""Why a session needs its user, as the one code that status-bar clients show."""

from shepherd.domain.responses import HoldCode, Reason
from shepherd.domain.session import SessionRecord

_CODE_OF_REASON: dict[Reason, HoldCode] = {
    "permission": "blocked-yes-no",
    "dialog": "blocked-menu",
    "question": "blocked-awaiting-input",
    "plan": "plan-question",
    "stalled": "blocked-stall",
    "limit": "halted-usage",
    "error": "halted-error",
}
_CODE_OF_REQUEST: dict[str, HoldCode] = {"host": "blocked-yes-no", "queue": "plan-question"}


def hold_code(session: SessionRecord, *, is_landing: bool) -> HoldCode | None:
    """Return the most urgent reason, or None if the session does not need the user."""
    status, reason = session.state.status
    if status == "blocked":
        return _CODE_OF_REASON.get(reason, "blocked-generic")
    if status == "archived":
        return None
    pull = session.pull_request
    pull = pull if pull and pull["state"] == "open" else None
    checks = {check["state"] for check in pull["checks"]} if pull else set()
    is_with_agent = status == "running" or bool(session.send_backs)
    if pull and not is_with_agent and pull["mergeable"] is False:
        return "pr-conflict"
    if "failed" in checks and not is_with_agent:
        return "ci-red"
    if requests := session.state.visible_requests:
        return _CODE_OF_REQUEST.get(requests[0].kind, "blocked-generic")
    if is_with_agent or is_landing or session.open_tasks:
        return None
    if pull:
        return "ready-merge" if pull["mergeable"] and "pending" not in checks else None
    return "ready-merge" if status == "done" and session.changed_files else None
