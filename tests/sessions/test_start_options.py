"""More flags for the agent, and running a failed set-up again."""

from pathlib import Path

import pytest

from shepherd.domain.errors import BadInput
from shepherd.providers.claude import agent_args


def test_a_corrected_setup_runs_again_and_the_agent_gets_its_flags(shepherd, yard):
    yard.configure(setup="exit 3")
    flags = [
        "--permission-mode=manual",
        "--agent-arg",
        "--append-system-prompt 'Speak like a sheep.'",
    ]
    shepherd.cli(
        "new", "--name", "ann", *flags, "--agent-arg=--add-dir", "--agent-arg=/usr", "Hi there"
    )
    session = shepherd.reaches(shepherd.client.find("ann"), "done/exited")
    assert session["setupFailed"]

    yard.configure(setup="")
    yard.commit({".shepherd.toml": 'setup = "touch planted"'})
    assert "no set-up command" in shepherd.cli("resume", "ann", "--setup", code=1)
    yard.configure()
    assert "have not agreed" in shepherd.cli("resume", "ann", "--setup", code=1)
    yard.configure(setup="touch ready")
    shepherd.cli("resume", "ann", "--setup")

    asked = shepherd.request_of(session)  # Claude Code asks whether to trust the added folder.
    shepherd.client.answer(asked["id"], option="Yes, add it")
    assert not shepherd.reaches(session, "done/finished")["setupFailed"]
    assert Path(session["worktreePath"], "ready").exists()
    assert shepherd.prompts(session) == ["Hi there"]
    assert shepherd.model_heard("Speak like a sheep.")


@pytest.mark.parametrize(
    ("args", "why"),
    [
        (["--verbose", "--settings={}"], "hooks use that flag"),
        (["--dangerously-skip-permissions"], "permission mode"),
        (["-p"], "interactive"),
        (["fix it"], "not a flag"),
        (["--add-dir", "/srv", "../lib"], "whole path"),
        (["--append-system-prompt-file", "/x"], "build queue"),
    ],
)
def test_a_flag_that_would_defeat_supervision_is_refused(args, why):
    with pytest.raises(BadInput, match=why):
        agent_args.check(args, build_queue=True)
