"""An agent is not finished while one of the user's own Stop hooks can still send it back."""

import json
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash
from tests.harness import eventually, gate
from tests.sessions.status.test_status import statuses


def with_stop_hook(shepherd, command):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}
    settings = {"hooks": hooks, "permissions": {"allow": ["Bash"]}}
    files = {".claude/settings.json": json.dumps(settings), ".gitignore": "*.log\n"}
    return shepherd.trusted_repo("hooked", files)


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_a_draft_that_a_stop_hook_rejects_is_neither_finished_nor_landed(shepherd, profile):
    check = "until [ -e verdict.log ]; do sleep 0.2; done; grep -q final a.txt || exit 2"
    repo = with_stop_hook(shepherd, f"echo No. >&2; {check}")
    shepherd.client.set_repo_config(repo, {"test": "true"})
    steps = (
        bash("echo draft > a.txt"),
        {"say": "Draft."},
        bash("echo final > a.txt"),
        {"say": "Ok."},
    )
    session = shepherd.start_in(profile, *steps, repo=repo, auto_land=True)
    shepherd.shows(session, "running Stop hooks")
    eventually(lambda: shepherd.events(session, "Stop"))
    assert "done/finished" not in statuses(shepherd, session)

    shepherd.crash()
    shepherd.serve()
    assert shepherd.status(session) == "running/working"
    Path(session["worktreePath"], "verdict.log").touch()

    done = shepherd.reaches(session, "done/finished")
    assert (done["activity"], done["statusSource"]) == ("Ok.", "hook")
    eventually(lambda: "a.txt" in shepherd.git(repo, "ls-tree", "main"))
    assert shepherd.git(repo, "show", "main:a.txt") == "final"
    assert statuses(shepherd, session).count("done/finished") == 1


def test_esc_during_a_stop_hook_is_an_interrupt_and_never_a_finish(shepherd):
    session = shepherd.start({"say": "Draft."}, repo=with_stop_hook(shepherd, gate("never")))
    shepherd.shows(session, "running Stop hooks")
    eventually(lambda: shepherd.events(session, "Stop"))

    shepherd.press(session, "Escape")

    shepherd.reaches(session, "idle/interrupted")
    assert "done/finished" not in statuses(shepherd, session)


def test_a_message_sent_during_a_stop_hook_is_answered_before_the_one_finish(shepherd):
    session = shepherd.start({"say": "One."}, repo=with_stop_hook(shepherd, gate("verdict")))
    shepherd.shows(session, "running Stop hooks")
    eventually(lambda: shepherd.events(session, "Stop"))
    shepherd.deliver(session, 'STEPS: [{"sleep": 1, "say": "Two."}]')

    shepherd.open_gate("verdict")

    assert shepherd.reaches(session, "done/finished")["activity"] == "Two."
    assert statuses(shepherd, session).count("done/finished") == 1
