"""An agent's backlog of events delays nobody, and nothing acts on the statuses within it."""

import json
import signal
import time

import httpx
import psutil
import pytest

from shepherd.demo.scripted_model import bash
from tests.harness import eventually, gate
from tests.server.test_health import refusing

CALLS = 120


@pytest.fixture
def working(shepherd):
    """An agent in the middle of a turn, whose work lands by itself once it has finished."""
    shepherd.allow_all_commands()
    shepherd.client.set_repo_config(shepherd.repo, {"test": "true"})
    session = shepherd.start(bash(f"touch draft; {gate('end')}"), auto_land=True)
    eventually(lambda: shepherd.events(session, "PreToolUse"))
    return shepherd.fresh(session)


def fill_spool(shepherd, session):
    """Post a turn's end and a long next turn to the sidecar, as its agent would."""
    agent = psutil.Process(shepherd.processes(session).child_pid)
    overlay = json.loads(agent.cmdline()[agent.cmdline().index("--settings") + 1])
    url = overlay["hooks"]["PostToolUse"][0]["hooks"][0]["url"]
    signed = {"Authorization": f"Bearer {agent.environ()['SHEPHERD_TOKEN']}"}
    with httpx.Client(headers=signed, trust_env=False, timeout=60) as http:

        def post(event, **fields):
            body = {"session_id": session["claudeSessionId"], "hook_event_name": event, **fields}
            http.post(url, json=body).raise_for_status()

        for number in range(CALLS):
            post("FromTheBacklog", number=number, filler="x" * 140_000)
            if number == CALLS // 2:
                post("Stop", last_assistant_message="A draft.")
        post("UserPromptSubmit", prompt="Go on.")


def check_caught_up(shepherd, session):
    shepherd.reaches(session, "running/working")
    reasons = [frame["reason"] for frame in shepherd.frames(session, "session:status")]
    assert reasons[-2:] == ["catching-up", "working"]
    assert "finished" not in reasons
    assert len(shepherd.events(session, "FromTheBacklog")) == CALLS
    assert shepherd.client.landings() == []
    shepherd.open_gate("end")
    eventually((shepherd.repo / "draft").exists)


def test_the_server_answers_before_it_has_read_a_long_spool_and_says_so(shepherd, working):
    shepherd.crash()
    fill_spool(shepherd, working)

    # The last events cannot be stored for now, so the test does not race with the reader.
    with refusing(shepherd, f"INSERT ON events WHEN new.seq > {CALLS - 10}"):
        for _ in range(2):  # The second server starts in the middle of the spool.
            shepherd.serve()
            assert shepherd.status(working) == "running/catching-up"
            eventually(lambda: shepherd.events(working, "Stop"))
            assert "catching-up" in shepherd.cli("ls")
            shepherd.crash()
    shepherd.serve()

    check_caught_up(shepherd, working)


def test_a_backlog_that_arrives_over_the_link_is_caught_up_with_too(shepherd, working):
    shepherd.server.send_signal(signal.SIGSTOP)
    fill_spool(shepherd, working)
    time.sleep(5)  # Only events of this age count as a backlog.
    shepherd.server.send_signal(signal.SIGCONT)

    eventually(lambda: len(shepherd.events(working, "UserPromptSubmit")), equals=2)
    check_caught_up(shepherd, working)
