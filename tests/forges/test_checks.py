"""Which checks and review threads count, against the local stand-in for GitHub."""

import subprocess
import time

import pytest

from shepherd.domain.forges import ForgeRefused, ForgeUnavailable, Pull
from shepherd.domain.pulls import PullRecord, Push
from shepherd.forges import expected_checks
from shepherd.system.clock import now_ms
from tests.forges.github_server import Answer

PULL = Pull(1, "", "", "open", head="abc", base="def", mergeable=True, merge_state="unstable")
FINE_GRAINED = ("/check-runs",)


@pytest.fixture
def states(connect, run):
    forge = connect()

    def states(**changes):
        return {check.name: check.state for check in run(forge.checks(PULL._replace(**changes)))}

    return states


@pytest.mark.parametrize("forbidden", [(), FINE_GRAINED])
def test_only_the_latest_run_of_each_workflow_and_event_counts(
    github, states, connect, run, forbidden
):
    github.forbidden = forbidden
    github.workflow_run("abc", "CI", "cancelled", test="cancelled", deploy="cancelled")
    assert set(states().values()) == {"failed"}

    github.workflow_run("abc", "CI", None)
    assert states() == {"CI (pull_request)": "pending"}

    github.lists["actions/runs"].pop()
    github.workflow_run("abc", "CI", "failure", event="push", test="timed_out")
    github.workflow_run("abc", "Docs", "failure", test="failure", links="failure")
    github.workflow_run("abc", "CI", "success", test="success")
    github.workflow_run("abc", "Docs", None, test="failure", links="skipped", spelling=None)
    github.workflow_run("other", "CI", "failure", test="failure")
    assert states() == {
        "CI / test (pull_request)": "passed",
        "CI / test (push)": "failed",
        "Docs / test (pull_request)": "failed",
        "Docs / links (pull_request)": "passed",
        "Docs / spelling (pull_request)": "pending",
    }
    forge = connect()
    assert run(forge.log(run(forge.checks(PULL))[0])) == "The log of test"


def test_jobs_of_unknown_workflows_do_not_replace_each_other_but_an_apps_runs_do(
    github, connect, run
):
    github.forbidden = ("/actions/runs",)
    for suite, conclusion in enumerate(("failure", "success")):
        github.workflow_run("abc", f"Workflow {suite}", conclusion, test=conclusion)
        fields = {"app": {"slug": "coverage"}, "check_suite": {"id": suite}}
        github.add("commits/abc/check-runs", name="lines", conclusion=conclusion, **fields)
    assert sorted(check[:2] for check in run(connect().checks(PULL))) == [
        ("lines", "passed"), ("test", "failed"), ("test", "passed"),
    ]  # fmt: skip


def test_checks_that_the_token_cannot_read_are_pending_until_github_vouches_for_them(
    github, states
):
    github.workflow_run("abc", "CI", "success", test="success")
    github.forbidden = FINE_GRAINED
    assert list(states().values()) == ["passed", "pending"]
    assert list(states(merge_state="clean").values()) == ["passed"]

    github.forbidden = (*FINE_GRAINED, "/actions/runs", "/status")
    assert states(merge_state="blocked") == {
        "Unreadable checks: give the token read access to Actions and Commit statuses": "pending"
    }
    assert states(merge_state="clean") == {}


def test_no_checks_are_pending_only_soon_after_a_push_to_a_repo_with_ci(github, connect, run):
    def is_pending(tree, seconds_ago=0, onto=None):
        push = Push(commit=tree, onto=onto, snapshot=tree, tree=tree)
        record = PullRecord(pushes=[push], pushed_at=now_ms() - seconds_ago * 1_000)
        return bool(run(expected_checks.not_started(forge, github.bare, record, PULL)))

    def tree_of(entry=""):
        made = subprocess.check_output(
            ["git", "mktree"], input=entry, cwd=github.bare, env=github.env, text=True
        )
        return made.strip()

    forge, empty = connect(), tree_of()
    workflows = tree_of(f"040000 tree {empty}\tworkflows\n")
    with_ci = tree_of(f"040000 tree {workflows}\t.github\n")
    assert is_pending(with_ci)
    assert not is_pending(with_ci, seconds_ago=301)
    assert not is_pending(empty, onto="123")
    github.add("commits/123/status", context="build", state="success")
    assert is_pending(empty, onto="123")


def test_resolved_threads_are_left_out_with_their_replies(github, connect, run):
    def texts():
        return [comment.text for comment in run(forge.reviews(1))]

    forge = connect()
    assert (texts(), {call.method for call, _ in github.calls}) == ([], {"GET"})
    threads = [github.add("pulls/1/comments", "bo", body=f"No. {n}")["id"] for n in range(102)]
    for _ in range(101):
        github.add("pulls/1/comments", "ana", body="Done", in_reply_to_id=threads[-1])
    github.resolved = set(threads[1:])
    assert texts() == ["No. 0"]
    github.resolved.remove(threads[1])
    assert texts() == ["No. 0", "No. 1"]

    # GraphQL reports errors with status 200, and has a rate limit of its own.
    body, headers = {"errors": [{"message": "Not accessible"}]}, {}
    github.before = lambda call: Answer(200, body, headers) if call.method == "POST" else None
    with pytest.raises(ForgeRefused, match="GraphQL query: Not accessible"):
        texts()
    headers |= {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 600}
    with pytest.raises(ForgeUnavailable, match="rate limit"):
        texts()
    assert run(forge.default_branch()) == "main"
