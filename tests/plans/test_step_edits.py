"""Steps that the user and the agent both change."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from shepherd.domain import build_queue
from tests.harness import eventually, gate
from tests.plans.test_build_queues import start
from tests.queue_calls import queue_step, queue_write


def titled(*titles):
    return [{"title": title} for title in titles]


def agent_writes(shepherd, session, *titles):
    path, body = f"/api/sessions/{session['id']}/queue", {"steps": titled(*titles)}
    return shepherd.http("PUT", path, token=session["token"], ingress=True, json=body).json()


def statuses(shepherd, session):
    return [(s["title"], s["status"]) for s in shepherd.client.queue(session["id"])["steps"]]


def test_a_step_that_the_user_moves_up_is_not_completed_and_the_agent_is_told(stage):
    shepherd = stage.serve(SHEPHERD_QUEUE_AUTO_APPROVE="1")
    steps = (queue_write("Parse", "Test", "Back up"), bash(gate("edited")))
    session = start(shepherd, *steps, queue_step("2", "active"))
    eventually(lambda: len(shepherd.events(session, "PreToolUse")), equals=2)

    shepherd.client.write_queue(session["id"], titled("Parse", "Back up", "Test"))
    shepherd.open_gate("edited")

    eventually(lambda: ("Test", "active") in statuses(shepherd, session))
    assert statuses(shepherd, session) == [
        ("Parse", "done"), ("Back up", "pending"), ("Test", "active"),
    ]  # fmt: skip
    eventually(lambda: shepherd.model_heard("- 1: Parse\n- 3: Back up\n- 2: Test"))
    eventually(lambda: shepherd.model_heard("these earlier steps are still to do: 3"))


@given(st.permutations("abcde"), st.sampled_from("abcde"))
def test_starting_a_step_completes_only_those_that_the_agent_had_before_it(order, started):
    steps = [{"id": key, "title": key} for key in "abcde"]
    queue = build_queue.rewrite(build_queue.BuildQueue(), steps)
    queue = build_queue.BuildQueue(steps=queue.steps, approved=True)
    edited = [{"title": "new"}, *({"id": key, "title": key} for key in order)]
    queue = build_queue.rewrite(queue, edited, by_user=True)
    queue = build_queue.BuildQueue(steps=queue.steps, approved=True)

    after = build_queue.set_status(queue, started, "active")

    done = {step.title for step in after.steps if step.status == "done"}
    assert done <= set("abcde"[: "abcde".index(started)]) & set(order[: order.index(started)])


@pytest.mark.parametrize("rewritten", [("Drop",), ("Drop", "Back up"), ("Back up", "Drop", "Push")])
def test_no_approval_or_edit_passes_over_a_change_that_the_user_has_not_seen(shepherd, rewritten):
    session = shepherd.client.create_external_session()
    seen = agent_writes(shepherd, session, "Back up", "Drop")["revision"]
    latest = agent_writes(shepherd, session, *rewritten)

    path = f"/api/sessions/{session['id']}/queue"
    for method, route in (("POST", f"{path}/approve"), ("PUT", path)):
        with pytest.raises(ApiError, match="have changed"):
            shepherd.client.call(method, route, {"steps": titled("Mine"), "revision": seen})

    assert shepherd.client.queue(session["id"]) == latest


@pytest.mark.parametrize(
    ("look", "act"),
    [
        (["queue", "plan"], ["queue", "plan", "--approve"]),
        (["queue", "plan"], ["queue", "plan", "--file", "steps.md", "--approve"]),
        (["requests"], ["answer", "plan", "allow"]),
    ],
    ids=["approve", "edit", "answer"],
)
def test_the_command_line_shows_steps_that_have_changed_before_it_acts(shepherd, look, act):
    session = shepherd.client.create_external_session("plan")
    agent_writes(shepherd, session, "Read")
    (shepherd.repo / "steps.md").write_text("- [ ] Read\n")
    shepherd.cli(*look)
    latest = agent_writes(shepherd, session, "Read", "Push to production")

    refused = shepherd.cli(*act, code=1)

    assert "Push to production" in refused
    assert shepherd.client.queue(session["id"]) == latest
    shepherd.cli(*act)
    assert shepherd.client.queue(session["id"])["approved"]


def test_a_stopped_agents_request_follows_the_statuses_that_the_user_sets(stage):
    shepherd = stage.serve(SHEPHERD_QUEUE_AUTO_APPROVE="1", SHEPHERD_KEEP_GOING_MAX="0")
    session = start(shepherd, queue_write("One", "Two"), keep_going=True)
    assert shepherd.request_of(session)["summary"] == "Stopped with 2 steps left"

    shepherd.client.set_step(session["id"], "1", "skipped")
    assert shepherd.request_of(session)["summary"] == "Stopped with 1 step left"
    shepherd.client.set_step(session["id"], "2", "done")

    assert shepherd.requests_of(session) == shepherd.client.messages(session["id"]) == []
