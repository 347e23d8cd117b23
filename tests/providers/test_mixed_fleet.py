import json
import time

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.providers.conformance.kits import KITS
from tests.shipyard import Shipyard, write


@pytest.fixture
def fleet(stage):
    for kit in KITS.values():
        kit.configure(stage)
    return stage.serve()


def test_agents_of_every_provider_collide_and_all_land(fleet):
    yard = Shipyard(fleet)
    yard.configure(test="true")
    sessions = {}
    for name in KITS:
        also = f" && echo {name} > README.md" if name in ("claude", "codex") else ""
        step = bash(f"echo {name} > {name}.txt{also}")
        sessions[name] = fleet.start_in("autonomous", step, agent_provider=name, name=name)
    for session in sessions.values():
        fleet.reaches(session, "done/finished")
    (collision,) = eventually(fleet.client.collisions)
    assert set(collision["sessionIds"]) == {sessions["claude"]["id"], sessions["codex"]["id"]}
    assert collision["files"] == ["README.md"]

    # The reviewer finds its script in the diff, and is of another provider than the author.
    finding = {"path": "claude.txt", "line": None, "severity": "minor", "text": "Terse."}
    answer = {"verdict": "approve", "summary": "Codex has read it.", "findings": [finding]}
    write(sessions["claude"], {"notes.txt": script({"say": answer})})
    yard.configure(review_agent="codex")
    fleet.client.review(sessions["claude"]["id"])
    eventually(lambda: fleet.fresh(sessions["claude"])["review"]["state"] != "running")
    review = fleet.fresh(sessions["claude"])["review"]
    assert (review["state"], review["summary"]) == ("approved", "Codex has read it.")
    usage = fleet.client.session_usage(sessions["claude"]["id"])
    assert (usage["bySubagent"]["reviewer"]["total"], usage["unpricedModels"]) == (170, ["codex"])

    fleet.deliver(sessions["codex"], script(bash("git checkout README.md")))
    eventually(fleet.client.collisions, equals=[])
    for session in sessions.values():
        fleet.reaches(session, "done/finished")
        yard.land(session)
    assert all((yard.repo / f"{name}.txt").read_text() == f"{name}\n" for name in KITS)


def test_one_providers_limit_holds_only_its_own_tasks(fleet):
    window = {"used-percent": 95, "window-minutes": 300, "reset-at": int(time.time()) + 3_600}
    headers = {f"x-codex-primary-{name}": value for name, value in window.items()}
    prompt = script({"say": "Nearly out.", "headers": headers})
    first = fleet.client.add_task(fleet.repo, prompt, agent_provider="codex")
    eventually(lambda: fleet.client.task(first["id"])["finalAnswer"], equals="Nearly out.")
    assert "changed nothing. Codex started read-only" in fleet.client.task(first["id"])["note"]
    held = eventually(lambda: fleet.client.backlog_status()["heldProviders"])
    assert held == {"codex": "95% of codex's 5-hour limit is used, until it resets."}
    limits = fleet.client.usage()["limits"]
    assert (limits["fiveHour"], limits["byProvider"]["codex"]["fiveHour"]["usedPct"]) == (None, 95)

    waiting = fleet.client.add_task(fleet.repo, "For Codex", agent_provider="codex", priority=9)
    running = fleet.client.add_task(fleet.repo, "For Claude Code")
    eventually(lambda: fleet.client.task(running["id"])["state"], equals="done")
    task = fleet.client.task(waiting["id"])
    assert (task["state"], task["agentProvider"]) == ("waiting", "codex")


def test_what_a_provider_lacks_is_refused_before_anything_starts(stage):
    KITS["codex"].configure(stage)
    (stage.folder / "old").write_text("#!/bin/sh\necho codex-cli 0.98.0\n")
    (stage.folder / "old").chmod(0o755)
    (program := stage.folder / "codex").symlink_to(stage.env["SHEPHERD_CODEX"])
    stage.serve(SHEPHERD_CODEX=str(program))

    def refusal(**options):
        with pytest.raises(ApiError) as refused:
            stage.start(**{"agent_provider": "codex", **options})
        return str(refused.value)

    assert "Choose from: claude, codex" in refusal(agent_provider="codx")
    assert "cannot have a build queue" in refusal(build_queue_enabled=True)
    assert "no permission mode `auto`. Choose from: manual" in refusal(permission_mode="auto")
    assert "`-s` cannot be passed" in refusal(agent_args=["-sdanger-full-access"])
    assert "only a model that has a price" in refusal(budget_usd=1, model="gpt-6-luna")
    home = KITS["codex"].home(stage)
    (home / "config.toml").unlink()
    (home / "auth.json").write_text('{"auth_mode": "chatgpt", "OPENAI_API_KEY": null}')
    assert "cannot use a ChatGPT login" in refusal(sandbox_profile="standard")
    checks = {row["check"]: row for row in json.loads(stage.cli("doctor", "--json"))}
    assert (checks["claude"]["result"], checks["codex"]["result"]) == ("ok", "warning")
    assert "can start only as `trusted`" in checks["codex"]["detail"]
    program.unlink()
    assert "npm install -g @openai/codex" in refusal()
    program.symlink_to("old")
    assert "is Codex 0.98.0, and Shepherd needs 0.177.0 or newer" in refusal()
    (codex,) = [each for each in stage.client.agent_providers() if each["name"] == "codex"]
    assert not codex["installed"]
    assert stage.client.sessions(archived=True) == []


def test_a_repos_agent_needs_consent_and_its_model_is_not_given_to_another(fleet):
    repo = fleet.trusted_repo("other", {".shepherd.toml": 'agent = "codex"\nmodel = "gpt-6-luna"'})
    chosen = fleet.start(repo=repo, agent_provider="claude")
    assert (chosen["agentProvider"], chosen["model"], chosen["openRequests"]) == ("claude", None, 0)
    declined = fleet.start(repo=repo)
    fleet.client.answer(fleet.request_of(declined)["id"], "deny")
    declined = fleet.fresh(declined)
    assert (declined["agentProvider"], declined["model"]) == ("claude", None)
    agreed = fleet.start({"say": "Hello."}, repo=repo)
    fleet.client.answer(fleet.request_of(agreed)["id"], "allow")
    assert fleet.reaches(agreed, "done/finished")["agentProvider"] == "codex"
    assert list(fleet.client.session_usage(agreed["id"])["byModel"]) == ["gpt-6-luna"]


@pytest.mark.extended
def test_attempts_of_two_providers_are_verified_and_compared(fleet):
    Shipyard(fleet).configure(test="cat tests/* | sh")
    work = script(bash("mkdir tests; echo 'test -e done' > tests/new; touch done"))
    variants = ("--attempt", "claude", "--attempt", "codex")

    fleet.cli("new", "--name", "both", "--profile", "autonomous", *variants, f"Go. {work}")

    rows = json.loads(fleet.cli("compare", "both", "--wait", "--json"))["attempts"]
    assert {(row["agentProvider"], row["verification"]["verdict"]) for row in rows} == {
        ("claude", "proven"),
        ("codex", "proven"),
    }
    assert [test["outcome"] for row in rows for test in row["crossTests"]] == ["passed"] * 4
