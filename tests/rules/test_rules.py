"""Rules answer the requests of real agents."""

import sys
from pathlib import Path

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually


def rulings(shepherd, session):
    return [event["summary"] for event in shepherd.events(session, "Rule")]


def test_one_answer_serves_every_agent_of_a_repo(shepherd):
    client, other_repo = shepherd.client, shepherd.trusted_repo("other", {"README.md": "Hi\n"})
    steps = [bash("touch first"), bash("touch second && touch third")]
    one, two = shepherd.start(*steps, name="one"), shepherd.start(*steps, name="two")
    elsewhere = shepherd.start(*steps, repo=other_repo)
    asked = [shepherd.request_of(session) for session in (one, two, elsewhere)]
    assert asked[0]["groupKey"] == asked[1]["groupKey"] != asked[2]["groupKey"]
    listed = shepherd.cli("requests")
    assert (listed.count("touch first"), listed.count("Also asked by")) == (2, 1)
    with pytest.raises(ApiError, match="do not allow this request"):
        client.answer(asked[0]["id"], always="repo", patterns=["Bash(ls *)"])

    assert "Bash(touch *) is allowed" in shepherd.cli("answer", "one", "allow", "--always", "repo")

    for session in (one, two):
        shepherd.reaches(session, "done/finished")
        assert Path(session["worktreePath"], "third").exists()
        assert len(shepherd.frames(session, "request:new")) == 1  # The second never showed.
    assert rulings(shepherd, two) == [
        "Bash: touch first was allowed by the rule Bash(touch *)",
        "Bash: touch second && touch third was allowed by the rule Bash(touch *)",
    ]
    assert [rule["uses"] for rule in client.rules()] == [3]
    assert client.requests() == [asked[2]]
    with pytest.raises(ApiError, match="already allowed by the rule"):
        client.answer(asked[1]["id"], "deny")

    # A rule that denies wins, and what leaves the workspace goes to the user.
    said = shepherd.cli("rules", "deny", "Bash(touch first)", "--everywhere")
    assert "answered 1 open request" in said
    Path(one["worktreePath"], "out").symlink_to(shepherd.folder)
    shepherd.deliver(one, script(bash("touch first"), bash("touch out/escaped"), bash("touch z")))
    request = shepherd.request_of(one)
    assert request["input"]["command"] == "touch out/escaped"
    assert rulings(shepherd, one)[-1].endswith("denied by the rule Bash(touch first)")
    assert shepherd.model_heard("denied by the rule Bash(touch first)")

    # A request that was made while the server was down is answered when it is back.
    shepherd.crash()
    shepherd.shows(one, "outside the allowed")
    shepherd.press_until_gone(one, "1", "outside the allowed")
    shepherd.shows(one, "\n touch z\n")
    shepherd.serve()
    eventually(Path(one["worktreePath"], "z").exists)
    assert rulings(shepherd, one)[-1] == "Bash: touch z was allowed by the rule Bash(touch *)"

    # Only the user makes rules.
    assert "does not allow this" in shepherd.run_in(
        two, f"{sys.executable} -m shepherd rules allow Bash --everywhere"
    )
    shepherd.cli("rules", "remove", *(rule["id"][:8] for rule in shepherd.client.rules()))
    assert "There are no rules" in shepherd.cli("rules")


@pytest.mark.extended
def test_twenty_agents_with_200_similar_requests_need_at_most_five_answers(shepherd):
    forms = ("touch {}", "mkdir {}", "git tag {}", "touch {0} && cp {0} {0}.copy")
    sessions = [
        shepherd.start(*(bash(forms[(a + n) % 4].format(f"made-{a}-{n}")) for n in range(10)))
        for a in range(20)
    ]
    answers = []

    def all_have_finished():
        for request in shepherd.client.requests()[:1]:
            shepherd.client.answer(request["id"], always="repo")
            answers.append(request)
        return {shepherd.status(session) for session in sessions} == {"done/finished"}

    eventually(all_have_finished, timeout_s=350)

    assert len(answers) <= 5
    assert len(answers) + sum(len(rulings(shepherd, session)) for session in sessions) == 200
