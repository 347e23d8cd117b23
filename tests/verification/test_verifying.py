"""A verification's states, what outdates it, and what it means for landings."""

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate
from tests.shipyard import write

RUN_ALL = 'for t in checks/*; do sh "$t" || { echo "$t failed"; exit 1; }; done'
PROJECT = {"value": "1\n", "checks/old": "grep -q 1 value\n"}
PROVEN = {"value": "1 2\n", "checks/new": "grep -q 2 value\n"}


def test_each_kind_of_trouble_has_an_honest_state_and_none_is_a_proof(shepherd, yard):
    yard.commit(PROJECT)
    session = yard.start_with("fix", {})
    assert "nothing to verify" in shepherd.cli("verify", "fix", code=1)
    write(session, PROVEN | {".shepherd.toml": "test = 'true'\ntest_paths = ['checks/']\n"})
    assert "no `test` command" in shepherd.cli("verify", "fix", code=1)
    write(session, {".shepherd.toml": None})

    yard.commit({".shepherd.toml": f"test = '''{RUN_ALL}'''\n"})
    assert "waits for your consent" in shepherd.cli("verify", "fix", code=1)
    yard.client.answer(shepherd.request_of(session)["id"], "allow")
    assert "but it adds none" in yard.verdict(session)["summary"]

    shepherd.cli("repo-config", "test_paths=./checks, *.check")
    eventually(lambda: shepherd.fresh(session)["verification"]["outdatedBy"], equals="settings")
    assert "fail without the change and pass with it" in shepherd.cli("verify", "fix")
    assert "checks/new failed" in shepherd.cli("verify", "fix", "--output")
    assert "[proven]" in shepherd.cli("ls")

    toggle = shepherd.folder / "toggle"
    for new_test, summary in (
        (f"grep -q 2 value || rm {toggle} || ! touch {toggle}", "the tests are flaky"),
        ("grep -q 2 value || kill -9 $PPID", "crashes or cannot be started, which is no proof"),
    ):
        write(session, {"checks/new": new_test})
        assert shepherd.fresh(yard.client.snapshot("fix"))["verification"]["outdatedBy"] == "work"
        found = yard.verify(session)
        assert summary in found["summary"]
        assert found["verdict"] != "proven"

    write(session, PROVEN | {"value": "2\n"})
    assert yard.verify(session)["verdict"] == "failing"
    assert "Warning: With this change the tests fail" in shepherd.cli("land", "fix", "--dry-run")
    shepherd.cli("verify", "fix", "--send")
    assert "checks/old failed" in eventually(lambda: shepherd.prompts(session))[0]

    write(session, PROVEN)
    yard.commit({"checks/broken": "false\n"})
    assert yard.verify(session)["verdict"] == "base-failing"
    yard.commit({"value": "3\n"})
    eventually(lambda: shepherd.fresh(session)["verification"]["outdatedBy"], equals="base")
    assert "conflicts with main in value" in yard.verify(session)["summary"]
    with pytest.raises(ApiError, match="no verdict to send"):
        yard.client.send_verdict(session["id"])


def test_a_landing_goes_first_and_an_outdated_run_is_cancelled(shepherd, yard):
    runs = yard.count_runs(f"if [ -e slow ]; then {gate('slow')}; fi")
    slow, quick = yard.start_with("slow", {"slow": "1\n"}), yard.start_with("quick", {"a": "1\n"})
    yard.client.verify(slow["id"])
    eventually(runs, equals=1)

    assert yard.client.diff(quick["id"])["files"]
    yard.land(quick)
    main = yard.git("rev-parse", "main")
    eventually(lambda: shepherd.fresh(slow)["verification"]["base"], equals=main)
    eventually(lambda: shepherd.fresh(slow)["verification"]["state"], equals="running")
    shepherd.crash()
    before = runs()
    shepherd.serve()
    eventually(lambda: runs() > before)

    write(slow, {"slow": "2\n"})
    yard.client.snapshot(slow["id"])
    eventually(lambda: shepherd.fresh(slow)["verification"]["state"], equals="cancelled")
    eventually(yard.leftovers, equals=[])

    shepherd.open_gate("slow")
    assert yard.verify(slow)["verdict"] == "unproven"
    before = runs()
    assert "had already passed the tests" in yard.land(slow)["note"]
    assert runs() == before


def test_only_proven_work_lands_by_itself_and_it_is_proven_in_its_sandbox(shepherd, yard):
    escaped = shepherd.folder / "escaped"
    yard.commit(PROJECT)
    yard.configure(test=f"touch {escaped}; {RUN_ALL}", testPaths=["checks/"], requireProof=True)
    first = bash("echo 1 2 > value; echo 'grep -q 2 value' > checks/new")
    session = shepherd.start_in("autonomous", first, auto_land=True)

    yard.reaches(eventually(yard.client.landings)[0], "landed")
    assert shepherd.fresh(session)["verification"]["verdict"] == "proven"

    shepherd.deliver(session, script(bash("echo 1 2 3 > value")))
    request = shepherd.request_of(session)
    assert "No test shows that this change does anything" in request["input"]["text"]
    assert (yard.repo / "value").read_text() == "1 2\n"
    yard.client.answer(request["id"], option="Land it anyway")
    yard.reaches(yard.client.landings()[1], "landed")

    proof = "echo 1 2 4 > value; echo 'grep -q 4 value' > checks/more"
    shepherd.deliver(session, script(bash(f"{proof}; rm checks/old; echo > .shepherd.toml")))
    asked = shepherd.request_of(session)["input"]["text"]
    assert "pass with it. But it also shortens tests" in asked
    assert "in .shepherd.toml, checks/old." in asked
    assert yard.client.landings()[2]["state"] == "failed"
    assert not escaped.exists()
