"""The real Gemini CLI with its preset. `test_gemini.py` runs this in a network namespace."""

import json
import os
import socket
from pathlib import Path

from shepherd.demo.scripted_model import bash, script
from tests.harness import agent_cli, eventually
from tests.providers.conformance.kits import put_node_on_path
from tests.shipyard import Shipyard

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def test_a_whole_session(stage):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    put_node_on_path(stage)
    stage.env["PATH"] += os.pathsep + str(agent_cli("gemini").parent)
    stage.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": stage.model.url}
    settings = Path(stage.env["HOME"], ".gemini", "settings.json")
    settings.parent.mkdir()
    settings.write_text(json.dumps(SETTINGS))
    yard = Shipyard(stage.serve())

    steps = bash("touch made"), {"say": "It is made."}
    session = stage.start(*steps, agent_provider="gemini", model="gemini-3.8-flash")
    trust = stage.request_of(session)
    assert trust["summary"] == "Do you trust the files in this folder?"
    assert not settings.with_name("trustedFolders.json").exists()
    assert stage.fresh(session)["queuedMessages"] == 1
    assert "takes a terminal" in stage.cli("attach", session["id"], code=1)
    assert not stage.model_heard("touch made")
    stage.client.answer(trust["id"], "allow", option=1)

    permission = stage.request_of(session, other_than=trust)
    assert (permission["kind"], permission["summary"]) == ("permission", "Shell touch made")
    assert "finished" not in [frame["reason"] for frame in stage.frames(session, "session:status")]
    message = stage.client.send(session["id"], f"Two\nlines {script({'sleep': 60})}")
    assert "open request" in stage.message(session, message)["note"]
    stage.client.answer(permission["id"], "allow")
    eventually(lambda: stage.model_heard("Two\nlines"))
    eventually(lambda: stage.message(session, message)["state"], equals="delivered")
    stage.client.interrupt(session["id"])
    now = stage.reaches(session, "idle/interrupted")
    assert "only by its terminal" in now["statusNote"]

    assert [file["path"] for file in stage.client.diff(session["id"])["files"]] == ["made"]
    yard.land(session)
    assert (stage.repo / "made").exists()

    stage.client.archive(session["id"])
    stage.client.restore(session["id"])
    stage.model.requests.clear()
    stage.deliver(session, "A long one.\n" * 20 + script({"say": "Still here."}))
    assert stage.reaches(session, "done/finished")["activity"] == "Still here."
    assert stage.model_heard("touch made")
    assert json.loads(settings.read_text()) == SETTINGS
