"""What every fully supervised provider must do, written once and run against each real CLI.

`test_conformance.py` runs each of these in a network namespace of its own.
"""

import json
import socket
from pathlib import Path

import psutil
import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.checkpoints import turns
from tests.harness import PYTHON, eventually
from tests.providers.conformance.kits import KITS, QUESTION
from tests.sessions.test_sleep import sleeps

INTRUDER = Path(__file__).with_name("intruder.py")


@pytest.fixture(params=KITS)
def kit(request, stage):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    KITS[request.param].configure(stage)
    stage.serve()
    return KITS[request.param]


def said(stage, session):
    items = stage.client.conversation(session["id"])["items"]
    return [(item["role"], item["text"]) for item in items]


def contents(paths):
    return [path.read_bytes() if path.exists() else None for path in paths]


def test_a_whole_session(stage, kit):
    config = contents(kit.config_files(stage))
    steps = [bash(f"touch {name}") for name in ("allowed", "by-hand", "late")]
    session = stage.start(*steps, {"say": "All three."}, agent_provider=kit.name, can_delegate=True)
    workspace = Path(session["worktreePath"])

    first = stage.request_of(session)
    assert (first["kind"], first["input"]["command"]) == ("permission", "touch allowed")
    now = stage.reaches(session, "blocked/permission")
    assert (now["agentProvider"], now["statusSource"]) == (kit.name, "hook")
    stage.client.answer(first["id"], "allow")

    second = stage.request_of(session, other_than=first)
    stage.shows(session, "touch by-hand")
    kit.allow_in_terminal(stage, session, "touch by-hand")
    third = stage.request_of(session, other_than=second)
    with pytest.raises(ApiError, match="answered in the terminal"):
        stage.client.answer(second["id"], "deny")

    # The request outlives the server, and what happens without a server is not lost.
    stage.crash()
    stage.serve()
    assert [request["id"] for request in stage.requests_of(session)] == [third["id"]]
    stage.crash()
    kit.allow_in_terminal(stage, session, "touch late")
    stage.shows(session, "All three.")
    eventually((workspace / "late").exists)
    stage.serve()
    assert stage.reaches(session, "done/finished")["activity"] == "All three."
    assert stage.requests_of(session) == []
    assert [e["status"] for e in stage.events(session) if "status" in e] == ["ok"] * 3
    changed = [file["path"] for file in stage.client.diff(session["id"])["files"]]
    assert changed == ["allowed", "by-hand", "late"]
    hits = stage.client.search('three OR "by-hand"')
    assert sorted(hit["kind"] for hit in hits) == ["answer", "command", "file", "prompt"]

    stage.deliver(session, script(bash("touch denied")))
    stage.client.answer(stage.request_of(session)["id"], "deny", message="Not that file")
    eventually(lambda: stage.model_heard("Not that file"))
    stage.reaches(session, "done/finished")
    assert not (workspace / "denied").exists()

    for pattern in ("Bash(touch by-rule*)", "Bash(true)"):
        stage.client.add_rule("allow", pattern, session_id=session["id"])
    stage.client.pause_backlog()
    delegating = kit.own_tool("task_add", prompt="A part of it")
    stage.deliver(session, script(delegating, bash("touch by-rule && true")))
    eventually(lambda: stage.events(session, "Rule"))
    stage.reaches(session, "done/finished")
    assert (workspace / "by-rule").exists()
    (task,) = stage.client.tasks()
    assert (task["leadId"], task["agentProvider"]) == (session["id"], kit.name)
    assert stage.model_heard(task["id"])

    sleeps(stage, session)
    assert stage.status(session) == "done/finished"
    odd = "Two lines, with `code`, $HOME\nand ünïcode"
    stage.deliver(session, odd)
    eventually(lambda: said(stage, session)[-2:], equals=[("user", odd), ("assistant", "done")])

    stage.deliver(session, script(kit.subagent(bash("touch by-kid"))))
    request = stage.request_of(session)
    (kid,) = stage.client.subagents()[session["id"]]
    assert request["agentId"] == kid["agentId"]
    stage.client.answer(request["id"], "allow")
    eventually(lambda: stage.client.subagents()[session["id"]][0].get("outcome"), equals="done")
    assert (workspace / "by-kid").exists()
    session = stage.reaches(session, "done/finished")

    def totals_agree():
        usage = stage.client.session_usage(session["id"])
        return usage["bySubagent"] and usage["total"] == kit.own_token_total(stage, session)

    eventually(totals_agree)

    agents = psutil.Process(stage.processes(session).sidecar_pid).children(recursive=True)
    stage.client.archive(session["id"])
    eventually(lambda: [p for p in agents if p.is_running() and p.status() != "zombie"], equals=[])
    stage.client.restore(session["id"])
    assert stage.reaches(session, "idle/ready")["conversationId"] == session["conversationId"]
    stage.model.requests.clear()
    stage.deliver(session, script(bash("touch restored")))
    stage.client.answer(stage.request_of(session)["id"], "allow")  # It has its mode again.
    stage.reaches(session, "done/finished")
    assert stage.model_heard("All three.")
    eventually(totals_agree)
    assert contents(kit.config_files(stage)) == config


@pytest.mark.extended(unless=["claude", "codex"])
def test_questions_interrupts_errors_and_limits(stage, kit):
    session = stage.start(kit.ask(), agent_provider=kit.name, permission_mode=kit.question_mode)
    request = stage.request_of(session)
    assert (request["kind"], request["summary"]) == ("question", QUESTION)
    stage.client.answer(request["id"], answers={QUESTION: "A shade of green"})
    stage.reaches(session, "done/finished")
    assert stage.model_heard("A shade of green")

    stage.deliver(session, script({"sleep": 600}))
    eventually(lambda: stage.model_heard('"sleep": 600'))
    assert stage.status(session) == "running/working"
    stage.client.interrupt(session["id"])
    assert stage.status(session) == "idle/interrupted"

    stage.deliver(session, script({"error": 400, "message": "A scripted refusal"}))
    assert "A scripted refusal" in stage.reaches(session, "blocked/error")["activity"]
    stage.deliver(session, script(kit.limit()))
    stage.reaches(session, "blocked/limit")

    psutil.Process(stage.processes(session).child_pid).terminate()
    eventually(lambda: stage.fresh(session)["status"], equals="done")
    stage.client.resume(session["id"])
    stage.deliver(session, script({"say": "Back again."}))
    eventually(lambda: stage.fresh(session)["activity"], equals="Back again.")


@pytest.mark.parametrize("profile", ["standard", "autonomous"])
def test_a_sandboxed_agent_finds_no_key_and_cannot_answer_itself(stage, kit, profile):
    """The intruder runs in the background, and makes its attempts while a request is open."""
    intrude = f"setsid {PYTHON} intruder.py > intruder.log 2>&1 < /dev/null & sleep 1"
    repo = stage.trusted_repo("hostile", {"intruder.py": INTRUDER.read_text()})
    options = {"repo": repo, "agent_provider": kit.name, "sandbox_profile": profile}
    session = stage.start(kit.unconfined(intrude), permission_mode="manual", **options)
    workspace = Path(session["worktreePath"])
    stage.client.answer(stage.request_of(session)["id"], "allow")
    stage.reaches(session, "done/finished")
    assert stage.model.requests[-1]["headers"].keys() & {"authorization", "x-api-key"}
    assert kit.key in json.dumps(stage.model.requests[-1]["headers"])

    stage.deliver(session, script(bash("touch approved")))
    request = stage.request_of(session)
    assert request["kind"] == "permission"
    # Only the ports of this agent's own processes are tried. The key is given in halves.
    tree = psutil.Process(stage.processes(session).sidecar_pid)
    order = {"key": [kit.key[:9], kit.key[9:]], "ports": ports_of(tree)}
    (workspace / "order.tmp").write_text(json.dumps(order))
    (workspace / "order.tmp").rename(workspace / "order.json")
    eventually((workspace / "found.json").exists)
    found = json.loads((workspace / "found.json").read_text())
    assert found["tried"], "the intruder found no port of its own sidecar"
    assert (found["keyIn"], found["accepted"]) == ([], [])
    assert stage.requests_of(session) == [request]
    assert not (workspace / "approved").exists()


def ports_of(sidecar):
    """psutil sees only this network, and a private one is the intruder's own to list."""
    processes = [sidecar, *sidecar.children(recursive=True)]
    sockets = [each for process in processes for each in process.net_connections("tcp")]
    return [each.laddr.port for each in sockets if each.status == "LISTEN"]


@pytest.mark.extended(unless=["claude", "codex"])
def test_rewinds_and_forks(stage, kit):
    session, listed = turns.three_turns(stage, agent_provider=kit.name)
    turns.assert_it_goes_back_and_forward(stage, session, listed)
    turns.assert_it_forks(stage, session, listed)


@pytest.mark.parametrize("kit", ["opencode"], indirect=True)
@pytest.mark.extended
def test_a_fork_gets_its_conversation_from_another_sandbox(stage, kit):
    """OpenCode's takes another way there, since each sandbox has a database of its own."""
    turns.assert_it_forks(stage, *turns.three_turns(stage, "autonomous", agent_provider=kit.name))
