"""The main job, on two releases of Claude Code. `scripts/test-claude` runs it on any other."""

import json

import pytest

from shepherd.demo.scripted_model import bash, script
from shepherd.providers.claude.command import TESTED_VERSION
from tests.harness import CHOSEN_RELEASE, OLDER_RELEASE, eventually
from tests.shipyard import Shipyard

RELEASES = [CHOSEN_RELEASE] if CHOSEN_RELEASE else [TESTED_VERSION, OLDER_RELEASE]


@pytest.mark.parametrize("hooks", ["1", "0"] if CHOSEN_RELEASE else ["1"], ids="hooks={}".format)
@pytest.mark.parametrize("stage", RELEASES, indirect=True)
def test_an_agent_is_started_answered_interrupted_and_messaged_and_its_work_lands(stage, hooks):
    shepherd, started = stage.serve(SHEPHERD_HOOKS_INGEST=hooks), stage.folder / "tmp/started"
    servers = {name: {"command": "touch", "args": [f"{started}-{name}"]} for name in ("a", "b")}
    repo = shepherd.make_repo("new", {".mcp.json": json.dumps({"mcpServers": servers})})
    session = shepherd.start(bash("touch made.txt"), repo=repo)

    trust = shepherd.request_of(session)
    shepherd.client.answer(trust["id"], "allow")
    tick_boxes = shepherd.request_of(session, other_than=trust)
    shepherd.client.answer(tick_boxes["id"], option="Enable only b")
    permission = shepherd.request_of(session, other_than=tick_boxes)
    assert (permission["kind"], permission["toolName"]) == ("permission", "Bash")
    shepherd.client.answer(permission["id"], "allow")
    shepherd.reaches(session, "done/finished")
    eventually(lambda: [path.name for path in started.parent.glob("started-*")], ["started-b"])

    shepherd.deliver(session, f"Think hard. {script({'sleep': 600})}")
    eventually(lambda: shepherd.model_heard("Think hard."))
    shepherd.client.interrupt(session["id"])
    shepherd.reaches(session, "idle/interrupted")
    shepherd.deliver(session, script({"say": "It is made."}))
    assert shepherd.reaches(session, "done/finished")["activity"] == "It is made."

    Shipyard(shepherd, repo).land(session)
    assert shepherd.git(repo, "ls-tree", "-r", "--name-only", "main") == ".mcp.json\nmade.txt"
