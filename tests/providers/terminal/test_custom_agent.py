from pathlib import Path

import pytest

from shepherd.client import ApiError
from tests.harness import eventually
from tests.shipyard import Shipyard

SCRIPT = Path(__file__).with_name("agent.sh")
CONFIG = rf"""
[agents.mine]
command = ["{SCRIPT}"]
prompt_args = "{{prompt}}"
title.working = '^busy now$'
screen.waiting = '\[y/n\]\Z'
screen.idle = '^>(?P<input>.*)\Z'
screen.finished = '^Noted it\.'

[agents.bare]
command = ["{SCRIPT}"]
"""


def test_a_shell_script_is_an_agent(stage):
    stage.home.path.mkdir(mode=0o700, exist_ok=True)
    stage.home.config_file.write_text(CONFIG)
    yard = Shipyard(stage.serve())

    def start(prompt, name="mine", **options):
        return stage.start(prompt=prompt, agent_provider=name, permission_mode=None, **options)

    def fate(session, message_id):
        eventually(lambda: stage.message(session, message_id)["state"] != "queued")
        return stage.message(session, message_id)

    assert {"gemini", "mine", "bare"} < {p["name"] for p in stage.client.agent_providers()}
    with pytest.raises(ApiError, match="gemini, mine, bare"):
        start("Go", "other")
    with pytest.raises(ApiError, match="mine cannot run in a sandbox"):
        start("Go", sandbox_profile="standard")
    with pytest.raises(ApiError, match="cannot tell when it has finished"):
        stage.client.add_task(stage.repo, "Go", agent_provider="bare")
    bare = start("", "bare")

    # Its turn is far shorter than a poll.
    task = stage.client.add_task(stage.repo, "First", agent_provider="mine")
    eventually(lambda: stage.client.task(task["id"])["state"], equals="done")
    (session,) = (s for s in stage.client.sessions() if s["taskId"] == task["id"])
    assert (session["activity"], session["statusSource"]) == ("Noted it.", "poll")
    heard = Path(session["worktreePath"], "heard.txt")
    with pytest.raises(ApiError, match="keeps its conversation to itself"):
        stage.client.conversation(session["id"])

    assert "no `idle` pattern" in stage.reaches(bare, "running/unknown")["statusNote"]
    assert "shepherd attach" in fate(bare, stage.client.send(bare["id"], "Hi"))["note"]

    # The definition is gone from the file, and the session still has it.
    stage.crash()
    stage.home.config_file.unlink()
    stage.serve()
    stage.deliver(session, "Please\nask me")
    request = stage.request_of(session)
    assert request["summary"] == "Go ahead? [y/n]"
    waiting = stage.client.send(session["id"], "yes")
    with pytest.raises(ApiError, match="does not know which keys"):
        stage.client.answer(request["id"], "allow")
    assert "open request" in stage.message(session, waiting)["note"]
    stage.press(session, "n", "Enter")
    assert fate(session, waiting)["state"] == "delivered"
    assert "answered n" in stage.screen(session)
    hits = stage.client.search('first OR "ask me" OR "heard.txt"')
    assert sorted(hit["snippet"] for hit in hits) == ["First", "Please ask me", "heard.txt"]
    assert heard.read_text().splitlines() == ["First", "Please ask me", "yes"]

    def in_snapshot():
        return stage.git(stage.repo, "show", f"{stage.fresh(session)['snapshot']}:heard.txt")

    eventually(in_snapshot, equals=heard.read_text().strip())

    # A failed landing goes back to the agent only when the user says so.
    yard.configure(test="! [ -e heard.txt ] || grep -q 'did not land' heard.txt")
    landing = yard.land(session, "failed")
    question = stage.request_of(session)
    assert len(stage.client.messages(session["id"])) == 2
    stage.client.answer(question["id"], "allow")
    yard.reaches(landing, "landed")

    stage.client.send(session["id"], "quit")
    assert stage.reaches(session, "done/exited")["exitCode"] == 3
    stage.client.resume(session["id"])
    assert "this conversation is new" in stage.reaches(session, "idle/ready")["statusNote"]
    assert heard.read_text().count("First") == 1
