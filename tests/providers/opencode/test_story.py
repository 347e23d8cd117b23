"""What the conformance stories leave out. OpenCode is slow to start, so it is all one story."""

import json
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.providers.conformance.kits import KITS
from tests.sessions.test_conversations import PIXEL

KIT = KITS["opencode"]
PURE = {"OPENCODE_PURE": "1"}


def write(name):
    return {"tool": "write", "input": {"filePath": name, "content": "Hello\n"}}


@pytest.mark.timeout(600)
@pytest.mark.extended
def test_a_repos_config_needs_consent_and_the_terminal_stays_in_charge(stage):
    KIT.configure(stage)
    # OpenCode tries to install a package of its own at each start.
    stage.serve(npm_config_offline="true")
    ran = stage.folder / "ran"
    ran.mkdir()
    server = {"type": "local", "command": ["touch", f"{ran}/mcp"]}
    files = {
        "opencode.json": json.dumps({"theme": "nord", "mcp": {"own": server}}),
        ".opencode/plugin/own.js": f"await Bun.write('{ran}/plugin', '')",
        "AGENTS.md": "Always rhyme.",
    }
    repo = stage.trusted_repo("configured", files)

    def start(*steps, decision, **options):
        session = stage.start(*steps, repo=repo, agent_provider="opencode", **options)
        request = stage.request_of(session)
        assert request["input"]["agentFiles"] == ["opencode.json", ".opencode"]
        stage.client.answer(request["id"], decision)
        return session, Path(session["worktreePath"])

    # Without consent it does not start beside a plugin, and it ignores the rest of the config.
    session, workspace = start({"say": "In rhyme."}, decision="deny", permission_mode="acceptEdits")
    eventually(lambda: "plugins in .opencode/plugin" in str(stage.fresh(session)["statusNote"]))
    stage.git(workspace, "rm", "-rq", ".opencode")
    stage.client.resume(session["id"])
    request = stage.request_of(session)  # The files are no longer those that were refused.
    assert request["input"]["agentFiles"] == ["opencode.json"]
    stage.client.answer(request["id"], "deny")
    assert "is not loaded" in stage.reaches(session, "done/finished")["statusNote"]
    assert stage.model_heard("Always rhyme.")
    assert list(ran.iterdir()) == []
    assert stage.git(workspace, "status", "--short") == "D  .opencode/plugin/own.js"

    # The mode allows edits, and a refusal of two calls at once lets the turn go on.
    steps = write("built"), {"tools": [bash("touch a"), bash("touch b")]}, {"say": "Went on."}
    stage.deliver(session, script(*steps))
    eventually(lambda: len(stage.requests_of(session)), equals=2)
    stage.client.answer(stage.request_of(session)["id"], "deny")
    assert stage.reaches(session, "done/finished")["activity"] == "Went on."
    assert (workspace / "built").exists()

    # A message goes to the agent that the terminal shows, and to a new conversation after /new.
    stage.press(session, "Tab")
    stage.shows(session, "┃  Plan ·")
    stage.deliver(session, script(write("planned")))
    earlier = stage.reaches(session, "done/finished")["conversationId"]
    assert not (workspace / "planned").exists()
    stage.press(session, "C-x", "n")
    stage.shows(session, "Ask anything")
    route = f"/api/sessions/{session['id']}"
    image = stage.http("POST", f"{route}/images", content=PIXEL).json()["id"]
    stage.client.call("POST", f"{route}/reply", {"text": "", "images": [image]})
    eventually(lambda: stage.model_heard("data:image/png;base64,"))
    assert stage.reaches(session, "done/finished")["conversationId"] != earlier

    # A message does not wait for a limit to reset.
    stage.deliver(session, script(KIT.limit()))
    stage.reaches(session, "blocked/limit")
    stage.deliver(session, script({"say": "At once."}))
    eventually(lambda: stage.fresh(session)["activity"], equals="At once.")

    # As the reviewer it reads the work, cannot change it, and runs no plugin that is in it.
    stage.git(workspace, "checkout", "HEAD", ".opencode")
    verdict = {"verdict": "approve", "summary": "It rhymes.", "findings": []}
    steps = bash(f"touch {ran}/reviewer"), {"say": f"```json\n{json.dumps(verdict)}\n```"}
    (workspace / "A-script").write_text(script(*steps))
    stage.client.review(session["id"])
    eventually(lambda: stage.fresh(session)["review"]["state"] != "running")
    assert stage.fresh(session)["review"]["summary"] == "It rhymes."
    tools = [tool["function"]["name"] for tool in stage.model.requests[-1]["body"]["tools"]]
    assert (sorted(tools), list(ran.iterdir())) == (["glob", "grep", "read"], [])
    assert stage.client.session_usage(session["id"])["bySubagent"]["reviewer"]["total"] == 340
    stage.client.archive(session["id"])

    # With consent the config applies. With no plugins at all, the screen gives the status.
    session, workspace = start(bash("touch polled"), decision="allow", env=stage.env | PURE)
    request = stage.request_of(session)
    assert (request["kind"], request["summary"]) == ("permission", "$ touch polled")
    assert "OPENCODE_PURE" in stage.fresh(session)["statusNote"]
    stage.client.answer(request["id"], "allow")
    assert stage.reaches(session, "done/finished")["statusSource"] == "poll"
    assert (ran / "mcp").exists()
    assert stage.git(workspace, "status", "--short") == "?? polled"
