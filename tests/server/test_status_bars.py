"""What launcher and status-bar clients read."""

import pytest

from shepherd.client import ApiError
from shepherd.domain.holds import hold_code
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState, OpenRequest

FAILED, PENDING = [{"state": "failed"}], [{"state": "pending"}]


def record(phase="finished", asks=None, side=None, pull=None, **fields):
    def requests(kind):
        return [OpenRequest(kind=kind, origin="hook", created_at=0, summary="")] if kind else []

    state = AgentState(
        request_prefix="", phase=phase, requests=requests(asks), side_requests=requests(side)
    )
    pull = pull and {"state": "open", "mergeable": True, "checks": []} | pull
    return SessionRecord(
        id="", name="", state=state, created_at=0, updated_at=0, pull_request=pull, **fields
    )


@pytest.mark.parametrize(
    ("session", "code"),
    [
        (record("working"), None),
        (record(), None),
        (record("working", asks="permission"), "blocked-yes-no"),
        (record("working", asks="question"), "blocked-awaiting-input"),
        (record("working", side="host"), "blocked-yes-no"),
        (record(side="queue"), "plan-question"),
        (record(side="dialog", changed_files=1), "blocked-generic"),
        (record("limit"), "halted-usage"),
        (record(changed_files=1), "ready-merge"),
        (record("archived", changed_files=1), None),
        (record(pull={"checks": FAILED}), "ci-red"),
        (record("working", pull={"checks": FAILED}), None),
        (record(pull={"checks": FAILED, "mergeable": False}), "pr-conflict"),
        (record(pull={"checks": PENDING}, changed_files=1), None),
        (record(pull={"checks": [{"state": "passed"}]}), "ready-merge"),
    ],
)
def test_a_session_has_a_hold_only_while_it_needs_the_user(session, code):
    assert hold_code(session, is_landing=False) == code


def test_work_in_the_merge_queue_is_not_waiting_for_the_user():
    assert hold_code(record(changed_files=1), is_landing=True) is None


def test_labels_last_and_work_wherever_an_id_does(shepherd):
    first = shepherd.client.create_external_session("first", repo_path=shepherd.repo)
    gone = shepherd.client.create_external_session("gone")
    shepherd.client.archive("gone")
    shepherd.client.clean_up([], discard=[gone["id"]])
    shepherd.crash()
    client = shepherd.serve().client
    client.create_external_session("a b")
    client.rename("task-01", "renamed")
    shepherd.post_hook(first, "PermissionRequest", tool_name="Bash", tool_input={"command": "ls"})

    listed = [(s["desig"], s["name"], s["repoPath"]) for s in client.sessions()]
    assert listed == [("TASK-01", "renamed", str(shepherd.repo)), ("TASK-03", "a b", None)]
    assert client.session("a b")["desig"] == "TASK-03"
    assert client.wait("renamed", timeout_s=60)["reason"] == "permission"
    assert client.holds() == {first["id"]: {"code": "blocked-yes-no"}}
    with pytest.raises(ApiError, match="session not found"):
        client.session("nobody")
    opened = shepherd.http("GET", f"/?session={first['id']}", token=None)
    assert opened.headers["location"] == f"/agents/{first['id']}"
