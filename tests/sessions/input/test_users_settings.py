"""Settings of the user's that change Claude Code's keys or screen."""

from shepherd.demo.scripted_model import bash, subagent
from tests.harness import eventually, gate


def test_an_agent_is_driven_in_vim_mode_with_the_users_own_keys(stage):
    stage.user_settings(editorMode="vim", axScreenReader=True)
    stage.keybindings(
        Chat={"enter": "chat:newline", "alt+enter": "chat:submit", "escape": None},
        Select={"enter": None, "ctrl+y": "select:accept", "up": None, "down": None},
    )
    shepherd = stage.serve()
    session = shepherd.start(bash("sleep 600"), repo=shepherd.make_repo("unknown", {}))
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    eventually(lambda: shepherd.events(session, "PreToolUse"))

    shepherd.client.interrupt(session["id"])
    assert shepherd.status(session) == "idle/interrupted"

    shepherd.deliver(session, "dd is text,\nnot a command.")
    assert shepherd.prompts(session)[1:] == ["dd is text,\nnot a command."]


def test_a_teammate_is_listed_and_waited_for_even_if_the_user_prefers_tmux_panes(stage):
    teams = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
    stage.user_settings(teammateMode="tmux", env=teams, permissions={"allow": ["Bash"]})
    shepherd, teammate = stage.serve(), subagent("Check", bash(gate("checked")))
    teammate["input"]["name"] = "checker"
    session = shepherd.start(teammate, bash(gate("lead")))
    eventually(lambda: len(shepherd.events(session, "PreToolUse")), equals=3)

    shepherd.open_gate("lead")
    assert shepherd.reaches(session, "running/background")["liveSubagents"] == 1
    shepherd.open_gate("checked")

    shepherd.reaches(session, "done/finished")
    (listed,) = shepherd.client.subagents()[session["id"]]
    assert (listed["agentType"], listed["outcome"]) == ("checker", "done")
