"""What the conformance stories leave out, because only Codex has it."""

from pathlib import Path

import psutil
import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate
from tests.providers.conformance.kits import KITS
from tests.sessions.test_conversations import PIXEL

PATCH = "*** Begin Patch\n*** Add File: new.txt\n+new\n*** Delete File: README.md\n*** End Patch"


@pytest.fixture
def codex(stage):
    KITS["codex"].configure(stage)
    return stage


def listed_commands(stage, session):
    return [command["command"] for command in stage.fresh(session)["backgroundCommands"]]


def sleeps(session):
    """Return the argument of each `sleep` that runs in the workspace."""
    found = (process.info for process in psutil.process_iter(["cmdline", "cwd"]))
    argvs = (info["cmdline"] or [] for info in found if info["cwd"] == session["worktreePath"])
    return {argv[1] for argv in argvs if argv[:1] == ["sleep"]}


def test_a_plan_an_edit_a_background_command_and_a_new_conversation(codex):
    plan = {"say": "<proposed_plan>\n# Paint it\n1. Red\n</proposed_plan>"}
    session = codex.serve().start(plan, agent_provider="codex", permission_mode="plan")
    request = codex.request_of(session)
    assert (request["kind"], request["input"]) == ("plan", {"plan": "# Paint it\n1. Red\n"})
    statuses = [frame["reason"] for frame in codex.frames(session, "session:status")]
    assert statuses[-1] == "plan"
    assert "finished" not in statuses
    assert codex.fresh(session)["statusNote"] is None  # With a mode, it is not read-only.
    codex.client.answer(request["id"], "allow")
    eventually(lambda: codex.model_heard("Implement the plan"))
    codex.reaches(session, "done/finished")

    linger = {"tool": "exec_command", "input": {"cmd": "sleep 600", "yield_time_ms": 250}}
    codex.deliver(session, script({"tool": "apply_patch", "input": PATCH}, linger))
    request = codex.request_of(session)
    changes = {change["path"]: change["diff"] for change in request["input"]["changes"]}
    assert changes == {"new.txt": "+new\n", "README.md": "-Hello\n"}
    codex.client.answer(request["id"], "allow")
    codex.client.answer(codex.request_of(session, other_than=request)["id"], "allow")
    session = codex.reaches(session, "done/finished")
    assert listed_commands(codex, session) == ["sleep 600"]
    assert Path(session["worktreePath"], "new.txt").exists()

    # An interrupt ends the command of its own turn, and spares that of an earlier one.
    codex.deliver(session, script(bash("sleep 601; touch late.txt")))
    codex.client.answer(codex.request_of(session)["id"], "allow")
    eventually(lambda: sleeps(session), equals={"600", "601"})
    codex.client.interrupt(session["id"])
    eventually(lambda: listed_commands(codex, session), equals=["sleep 600"])
    eventually(lambda: sleeps(session), equals={"600"})
    assert not Path(session["worktreePath"], "late.txt").exists()

    # A message that an interrupt keeps from the model must not count as delivered.
    codex.deliver(session, script({"sleep": 600}))
    unread = codex.client.send(session["id"], "Sent during a step")
    eventually(lambda: "current step" in (codex.message(session, unread)["note"] or ""))
    codex.client.interrupt(session["id"])
    eventually(lambda: codex.message(session, unread)["state"] != "queued")
    path = f"/api/sessions/{session['id']}"
    image = codex.http("POST", f"{path}/images", content=PIXEL).json()["id"]
    codex.client.call("POST", f"{path}/reply", {"text": "Look", "images": [image]})
    eventually(lambda: codex.model_heard("input_image"))
    is_delivered = codex.message(session, unread)["state"] == "delivered"
    assert is_delivered == codex.model_heard("Sent during a step")
    codex.reaches(session, "done/finished")

    codex.press(session, "/new")
    codex.shows(session, "start a new chat")
    codex.press(session, "Enter")
    first = session["conversationId"]
    assert codex.reaches(session, "idle/ready")["conversationId"] != first
    assert codex.client.conversation(session["id"])["previousId"] == first


@pytest.mark.extended
def test_without_its_app_server_it_is_polled_until_a_restore(codex):
    wrapper = codex.folder / "codex"
    fails = 'case "$*" in *app-server) exit 2;; esac'
    wrapper.write_text(f'#!/bin/sh\n{fails}\nexec {codex.env["SHEPHERD_CODEX"]} "$@"\n')
    wrapper.chmod(0o755)
    with KITS["codex"].config_files(codex)[0].open("a") as config:
        config.write(f'[projects."{codex.repo}"]\ntrust_level = "trusted"\n')
    codex.serve(SHEPHERD_CODEX=str(wrapper))
    step = KITS["codex"].unconfined("touch made.txt")
    session = codex.start(step, bash("sleep 3"), agent_provider="codex")
    request = codex.request_of(session)
    assert "$ touch made.txt" in request["input"]["text"]
    codex.client.answer(request["id"], "allow")
    session = codex.reaches(session, "done/finished")
    assert session["statusSource"] == "poll"
    assert "polling: `codex app-server` exited with code 2" in session["statusNote"]
    assert Path(session["worktreePath"], "made.txt").exists()

    # Once the app server works again, a restore finds the conversation that it never saw.
    wrapper.write_text(wrapper.read_text().replace(fails, ""))
    codex.client.archive(session["id"])
    codex.client.restore(session["id"])
    codex.model.requests.clear()
    again = bash("echo once >> count.txt")
    codex.deliver(session, script(again, bash(gate("down")), again))
    assert eventually(lambda: codex.model_heard("made.txt"))

    # A remembered yes reaches a request that was made while the server was down.
    codex.client.answer((first := codex.request_of(session))["id"], "allow", remember=True)
    codex.client.answer(codex.request_of(session, other_than=first)["id"], "allow")
    codex.crash()
    codex.open_gate("down")
    codex.shows(session, "$ echo once")
    codex.serve()
    codex.reaches(session, "done/finished")
    assert Path(session["worktreePath"], "count.txt").read_text() == "once\nonce\n"
