"""The build queue, with the real CLI and with the official MCP client."""

import asyncio
import signal
from pathlib import Path

import httpx2
import psutil
import pytest
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

from shepherd import ApiError
from shepherd.demo.scripted_model import bash, script, subagent
from tests.harness import eventually, gate
from tests.queue_calls import queue_step, queue_write


def files(session):
    return sorted(p.name for p in Path(session["worktreePath"]).glob("made-*"))


def write(session, name):
    return {
        "tool": "Write",
        "input": {"file_path": f"{session['worktreePath']}/{name}", "content": "x"},
    }


def start(shepherd, *steps, profile="trusted", **options):
    shepherd.user_settings(permissions={"allow": ["Bash", "Write"]})
    return shepherd.start_in(profile, *steps, build_queue_enabled=True, **options)


def play(shepherd, session, *steps):
    stops = len(shepherd.events(session, "Stop"))
    shepherd.deliver(session, script(*steps))
    eventually(lambda: len(shepherd.events(session, "Stop")) > stops)
    settle(shepherd, session)


def settle(shepherd, session):
    eventually(
        lambda: [shepherd.fresh(session)[k] for k in ("reason", "queuedMessages")], ["finished", 0]
    )


@pytest.mark.parametrize("profile", ["trusted", "standard", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_a_write_is_refused_before_approval_and_succeeds_after_it(shepherd, profile):
    session = start(shepherd, profile=profile)
    attempts = [
        write(session, "made-1"),
        bash("touch made-2"),
        subagent("Try", bash("touch made-3")),
    ]
    play(
        shepherd,
        session,
        bash("cat README.md | wc -l"),
        queue_write("Parse", "Test"),
        queue_step("1", "active"),
        *attempts,
    )

    assert files(session) == []
    ran = [event["toolName"] for event in shepherd.events(session, "PostToolUse")]
    assert ran == ["Bash", "mcp__shepherd__queue_write", "Agent"]
    assert shepherd.model_heard("This session has a build queue")
    assert shepherd.model_heard("The steps are not approved yet")
    request = shepherd.request_of(session)
    assert (request["kind"], request["summary"]) == ("queue", "Approve 2 steps")
    agent = psutil.Process(shepherd.processes(session).child_pid)
    assert agent.environ()["SHEPHERD_TOKEN"] not in " ".join(agent.cmdline())

    shepherd.client.answer(request["id"], "allow")
    eventually(lambda: shepherd.model_heard("Your steps are approved"))
    settle(shepherd, session)
    play(shepherd, session, *attempts, queue_step("2", "active"))
    assert files(session) == ["made-1", "made-2", "made-3"]
    progress = {"approved": True, "done": 1, "total": 2, "current": "Test"}
    assert shepherd.fresh(session)["queue"] == progress

    play(shepherd, session, queue_write("Parse", "Test", "Deploy"), bash("touch made-4"))
    assert len(files(session)) == 3
    assert [s["status"] for s in shepherd.client.queue(session["id"])["steps"]] == [
        "done",
        "active",
        "pending",
    ]
    assert shepherd.request_of(session)["summary"] == "Approve 3 steps"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=lambda s: s.name)
@pytest.mark.extended(unless=["SIGKILL"])
def test_approval_binds_while_the_server_is_down_and_no_rewrite_is_lost(shepherd, how):
    after_approval = [
        bash(gate("down")),
        bash("touch made-1"),
        queue_write("One", "Two"),
        bash("touch made-2"),
    ]
    session = start(
        shepherd, queue_write("One"), {"say": "Planned."}, *after_approval, {"say": "All tried."}
    )
    shepherd.reaches(session, "done/finished")
    shepherd.cli("queue", session["name"], "--approve")
    eventually(lambda: len(shepherd.events(session, "PreToolUse")), equals=2)

    shepherd.server.send_signal(how)
    shepherd.open_gate("down")
    shepherd.shows(session, "● All tried.")
    assert files(session) == ["made-1"]

    shepherd.crash()
    shepherd.serve()
    assert shepherd.request_of(session)["summary"] == "Approve 2 steps"


def test_the_user_edits_the_steps_and_the_agent_gets_the_edited_ones(shepherd):
    session = start(shepherd, queue_write("Parse", "Test"), name="plan")
    first = shepherd.request_of(session)
    shepherd.reaches(session, "done/finished")
    seen_revision = shepherd.client.queue(session["id"])["revision"]
    assert shepherd.cli("queue", "plan") == "- [ ] Parse\n- [ ] Test\n"
    (shepherd.folder / "steps.md").write_text("- [ ] Test\n- [ ] Lint\n  With ruff.\n- [ ] Parse\n")

    shepherd.cli("queue", "plan", "--file", shepherd.folder / "steps.md")

    for late in (
        lambda: shepherd.client.answer(first["id"], "allow"),
        lambda: shepherd.client.approve_queue(session["id"], seen_revision),
    ):
        with pytest.raises(ApiError) as caught:
            late()
        assert caught.value.status == 409
    assert "- [ ] Lint" in shepherd.cli("answer", "plan")
    shepherd.cli("answer", "plan", "allow")
    eventually(lambda: shepherd.model_heard("- 2: Test\n- 3: Lint\n  With ruff.\n- 1: Parse"))


@pytest.mark.extended
def test_keep_going_nudges_up_to_its_cap_and_never_past_a_question(stage):
    shepherd = stage.serve(SHEPHERD_QUEUE_AUTO_APPROVE="1", SHEPHERD_KEEP_GOING_MAX="2")
    session = start(shepherd, queue_write("One"), bash("touch made-1"), keep_going=True)
    asking = start(
        shepherd, queue_write("One"), {"say": "Shall I drop the table?"}, keep_going=True
    )

    request = shepherd.request_of(session)
    assert (request["summary"], files(session)) == ("Stopped with 1 step left", ["made-1"])
    assert len(shepherd.client.messages(session["id"])) == 2
    assert shepherd.request_of(asking)["summary"] == "Asked something with 1 step left"
    assert shepherd.client.messages(asking["id"]) == []

    shepherd.deliver(asking, script(queue_step("1", "done")))
    eventually(lambda: shepherd.fresh(asking)["queue"]["done"], equals=1)
    eventually(lambda: shepherd.requests_of(asking), equals=[])


def test_a_build_queue_is_refused_where_it_could_not_bind(shepherd):
    shepherd.user_settings(disableAllHooks=True)
    shepherd.client.set_repo_config(shepherd.repo, {"buildQueueEnabled": True})
    with pytest.raises(ApiError, match="cannot bind without hooks"):
        shepherd.start()
    assert shepherd.client.sessions(archived=True) == []


def test_the_rest_routes_keep_their_rules(shepherd):
    session = shepherd.client.create_external_session()

    def as_agent(method, route="", **body):
        path = f"/api/sessions/{session['id']}/queue{route}"
        return shepherd.http(method, path, token=session["token"], ingress=True, json=body)

    steps = [{"id": key, "title": key.upper()} for key in "abc"]
    stored = as_agent("PUT", steps=steps).json()
    too_many, long_title = [{"title": "x"}] * 101, [{"title": "x" * 201}]
    for bad in (
        too_many,
        long_title,
        [{"title": "x", "detail": "x" * 4001}],
        steps * 2,
        [{"title": " "}],
        None,
        [1],
    ):
        refusal = as_agent("PUT", steps=bad)
        assert (refusal.status_code, refusal.json()["error"]) == (400, "invalid build steps")
    assert as_agent("GET").json() == stored
    assert as_agent("POST", "/steps/a", status="done").status_code == 409
    assert as_agent("POST", "/approve").status_code == 404

    assert shepherd.http("POST", f"/api/sessions/{session['id']}/queue/approve").json()["approved"]
    as_agent("POST", "/steps/a", status="skipped")
    as_agent("POST", "/steps/c", status="active")
    assert as_agent("POST", "/steps/z", status="done").status_code == 404
    reordered = as_agent("PUT", steps=steps[::-1]).json()
    assert [(s["id"], s["status"], s["position"]) for s in reordered["steps"]] == [
        ("c", "active", 0), ("b", "done", 1), ("a", "skipped", 2),
    ]  # fmt: skip
    assert reordered["approved"]
    assert not as_agent("PUT", steps=[{"id": "c", "title": "Something else"}]).json()["approved"]


def test_the_official_mcp_client_can_use_the_tools(shepherd):
    session = shepherd.client.create_external_session()
    url = f"{shepherd.home.address().ingress_url}/api/sessions/{session['id']}/mcp"

    async def story():
        signed = {"Authorization": f"Bearer {session['token']}"}
        async with (
            httpx2.AsyncClient(headers=signed, trust_env=False) as http,
            McpClient(streamable_http_client(url, http_client=http)) as client,
        ):
            assert [t.name for t in (await client.list_tools()).tools] == [
                "queue_write",
                "queue_step",
            ]
            written = await client.call_tool("queue_write", {"steps": [{"title": "One"}]})
            assert written.structured_content["steps"][0]["id"] == "1"
            assert (
                await client.call_tool("queue_step", {"stepId": "1", "status": "done"})
            ).is_error
            shepherd.client.approve_queue(session["id"])
            assert not (
                await client.call_tool("queue_step", {"stepId": "1", "status": "done"})
            ).is_error

    asyncio.run(story())
    assert shepherd.fresh(session)["queue"]["done"] == 1
