"""The hooks route, the timeline and the event stream."""

import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from shepherd import Client
from shepherd.providers.trimming import KEPT_OUTPUT_CHARS
from shepherd.store.event_log import KEPT_FRAMES
from tests.harness import command_lines, eventually


@pytest.fixture
def session(shepherd):
    return shepherd.client.create_external_session("outside")


def test_what_is_acknowledged_survives_a_kill(shepherd, session):
    path = f"/api/sessions/{session['id']}"
    with ThreadPoolExecutor(8) as pool:
        post = lambda n: shepherd.client.call("POST", f"{path}/hooks", {"session_id": "c", "n": n})  # noqa: E731
        assert list(pool.map(post, range(1_100))) == [{"ok": True}] * 1_100
    shepherd.crash()
    shepherd.serve()

    events = shepherd.events(session)
    assert sorted(event["payload"]["n"] for event in events) == list(range(1_100))

    def seqs(route, **query):
        return [event["seq"] for event in shepherd.client.call("GET", path + route, **query)]

    assert seqs("/hooks") == list(range(1_051, 1_101))
    assert seqs("/events", limit=5_000) == list(range(1, 1_001))
    assert seqs("/events", after=7, limit=2) == [8, 9]
    assert seqs("/events", before=3, limit=5) == [1, 2]
    assert sum(shepherd.client.call("GET", "/api/activity")["counts"][session["id"]]) == 1_100


def test_an_event_has_its_fields_and_keeps_unknown_ones(shepherd, session):
    call = {"tool_name": "Bash", "tool_use_id": "t", "agent_id": "a", "agent_type": "Explore"}
    shepherd.post_hook(session, "PostToolUseFailure", **call, tool_input={"command": "false"})
    shepherd.post_hook(session, "FromTheFuture", novel={"deep": ["'; DROP TABLE events; --"]})
    output = {"stdout": f"first{'x' * 4_000_000}last", "stderr": "y" * 5_000}
    written = {"content": "z" * 500_000}
    shepherd.post_hook(session, "PostToolUse", tool_input=written, tool_response=output)

    failure, unknown, large = shepherd.events(session)

    assert {key: failure[key] for key in failure.keys() - {"payload", "receivedAt"}} == {
        "kind": "tool-ended",
        "display": {},
        "seq": 1, "event": "PostToolUseFailure", "sessionId": "conversation", "toolName": "Bash",
        "toolUseId": "t", "status": "error", "agentId": "a", "agentType": "Explore",
        "summary": "Bash: false",
    }  # fmt: skip
    assert unknown["payload"]["novel"] == {"deep": ["'; DROP TABLE events; --"]}
    assert (large["truncated"], len(json.dumps(large)) < 10_000) == (True, True)
    kept = shepherd.client.event(session["id"], 3)["payload"]
    start, note, end = kept["tool_response"]["stdout"].split("\n")
    assert note == f"[about {len(output['stdout']) - len(start) - len(end):,} characters trimmed]"
    assert (start[:5], end[-4:], len(start + end) < KEPT_OUTPUT_CHARS) == ("first", "last", True)
    assert (kept["tool_input"], kept["tool_response"]["stderr"]) == (written, output["stderr"])


def test_bad_hooks_are_refused_and_nothing_is_stored(shepherd, session):
    path = f"/api/sessions/{session['id']}/hooks"
    for body in (b"", b"{", b"[]", b"{}", b'{"session_id": ""}', b'{"session_id": 1}', b"\xff"):
        response = shepherd.http("POST", path, content=body)
        assert (response.status_code, response.json()["error"]) == (400, "invalid hook event")

    too_much = b" " * (16 * 1024 * 1024 + 1)
    assert shepherd.http("POST", path, content=too_much).status_code == 413
    assert shepherd.http("POST", path, content=iter([too_much])).status_code == 413
    missing = shepherd.http("POST", "/api/sessions/none/hooks", json={"session_id": "c"})
    assert (missing.status_code, missing.json()["error"]) == (404, "session not found")
    assert shepherd.events(session) == []


def test_the_stream_replays_across_a_restart_and_says_when_it_cannot(stage):
    shepherd = stage.serve()
    session = shepherd.client.create_external_session()
    with Client(home=shepherd.home.path) as client, client.events(after=0) as stream:
        assert stream.next(30)["event"] == "session:new"
        shepherd.crash()
        shepherd.serve()
        shepherd.post_hook(session, "SubagentStart", agent_id="a", agent_type="Explore")
        shepherd.client.archive(session["id"])

        frames = [stream.next(30) for _ in range(6)]

    assert [frame["seq"] for frame in frames] == list(range(2, 8))
    assert [frame["event"].removeprefix("session:") for frame in frames] == [
        "hook", "subagents", "status", "subagents", "status", "archived",
    ]  # fmt: skip
    assert frames[1]["data"]["subagents"][0]["agentType"] == "Explore"

    with closing(http.client.HTTPConnection(shepherd.client.url.removeprefix("http://"))) as plain:
        for _ in range(KEPT_FRAMES + 1_000):
            path = f"/api/sessions/{session['id']}/hooks"
            plain.request("POST", path, b'{"session_id": "c"}', shepherd.client.headers)
            plain.getresponse().read()
    for position in (1, 10**9):
        with shepherd.client.events(after=position) as stream:
            assert stream.next(30) == {"seq": KEPT_FRAMES + 1_007, "event": "resync", "data": None}


def test_an_external_overlay_reports_a_real_run_without_errors(shepherd, session):
    argv = [shepherd.env["SHEPHERD_CLAUDE"], "--settings", json.dumps(session["settings"])]
    env = shepherd.env | {"SHEPHERD_TOKEN": session["token"]}

    done = subprocess.run(
        [*argv, "-p"], input="Hello.", env=env, cwd=shepherd.repo, capture_output=True, text=True
    )

    assert (done.stdout, done.stderr) == ("done\n", "")
    assert session["token"] not in argv[2]
    eventually(
        lambda: [event["event"] for event in shepherd.events(session)],
        equals=["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"],
    )
    assert shepherd.status(session) == "done/exited"


def test_a_run_reports_its_start_through_its_own_copy_of_the_relay(shepherd):
    session = shepherd.start("Hello.", sandbox_profile="autonomous")
    shepherd.reaches(session, "done/finished")

    assert len(shepherd.events(session, "SessionStart")) == 1
    copy = shepherd.home.runs / session["id"] / "relay.py"
    assert any(f"-I -S {copy} " in line for line in command_lines())
