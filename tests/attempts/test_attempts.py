import json

import pytest

from shepherd.cli.attempts import choices
from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from shepherd.domain.errors import BadInput
from tests.harness import eventually

RUN_ALL = 'for t in tests/*; do sh "$t" || { echo "$t failed"; exit 1; }; done'


def attempt(code, argument, result):
    check = f"[ $(sh double.sh {argument}) = {result} ]"
    return script(bash(f"echo 'echo $(({code}))' > double.sh; echo '{check}' > tests/double"))


def test_the_wrong_attempt_ranks_last_although_its_own_tests_pass(shepherd, yard):
    yard.commit({"double.sh": "echo 0\n", "tests/zero": "[ $(sh double.sh 0) = 0 ]\n"})
    yard.configure(test=RUN_ALL)
    shepherd.allow_all_commands()
    with pytest.raises(ApiError, match="no agent"):
        yard.client.start_attempts(yard.repo, "Go", [{}, {"agent_provider": "nobody"}])
    assert "by themselves" in shepherd.cli("new", "--attempts", "2", "--auto-land", "Go", code=1)
    assert yard.client.sessions(archived=True) == []
    prompts = [attempt("$1*$1", 2, 4), attempt("$1 * 2", 3, 6), attempt("$1 + $1", 5, 10)]
    flags = [word for prompt in prompts for word in ("--attempt-prompt", prompt)]

    said = shepherd.cli("new", "-n", "double", "--permission-mode", "manual", *flags, "Double it")
    comparison = json.loads(shepherd.cli("compare", "double-1", "--wait", "--json"))

    assert "Started double-1, double-2, double-3." in said
    rows = comparison["attempts"]
    assert [(row["name"], row["rank"]) for row in rows] == [
        ("double-2", 1), ("double-3", 2), ("double-1", 3),
    ]  # fmt: skip
    assert [row["verification"]["verdict"] for row in rows] == ["proven"] * 3
    assert all(row["durationMs"] and row["costUsd"] for row in rows)
    assert "passes 1 of 3, not those of double-2, double-3" in shepherd.cli("compare", "double")
    assert "tests/double failed" in shepherd.cli("compare", "double-1", "--output")
    assert "-echo $(($1*$1))\n+echo $(($1 * 2))" in shepherd.cli("compare", "double-1", "double-2")
    assert all(session["changedFiles"] == 2 for session in yard.client.sessions())
    assert yard.client.collisions() == []
    assert "It ranks at place 3." in shepherd.cli("land", "double-1", "--dry-run")
    assert "you have not kept it" in shepherd.cli("land", "--all", code=1)

    assert "Kept double-3, and archived double-2, double-1." in shepherd.cli("keep", "double-3")
    assert "Restore it first" in shepherd.cli("keep", "double-2", code=1)
    shepherd.cli("land", "--all")
    assert (yard.repo / "double.sh").read_text() == "echo $(($1 + $1))\n"
    kept = yard.client.comparison(comparison["id"])
    assert (kept["state"], kept["attempts"][2]["name"]) == ("kept", "double-1")
    eventually(yard.leftovers, equals=[])


def test_variants_are_used_in_turn():
    found = choices(3, ["codex", ":opus"], [])
    assert [(each["agent_provider"], each["model"]) for each in found] == [
        ("codex", None), (None, "opus"), ("codex", None),
    ]  # fmt: skip
    for count, variants in ((1, []), (9, []), (None, ["codex"]), (2, ["a", "b", "c"])):
        with pytest.raises(BadInput, match="2 to 8 attempts"):
            choices(count, variants, [])
