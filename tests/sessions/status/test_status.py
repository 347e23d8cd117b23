"""Each status and reason, from the real CLI."""

import os
import signal
import time
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import ask, bash, question, script, subagent
from tests.harness import eventually, gate

LOOKS_LIKE_A_DIALOG = (
    "Bash command\n\n  rm -rf build\n\nDo you want to proceed?\n❯ 1. Yes\n  2. No\n\nEsc to cancel"
)
DATABASE = question("Which database?", {"SQLite": "A file", "Postgres": "A server"})


def statuses(shepherd, session):
    return [f"{f['status']}/{f['reason']}" for f in shepherd.frames(session, "session:status")]


def test_an_agent_starts_works_and_finishes(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start(bash(gate("go")), {"say": "All done."})
    assert (session["status"], session["reason"]) == ("running", "starting")

    eventually(lambda: shepherd.fresh(session)["activity"], equals=f"Bash: {gate('go')}")
    assert shepherd.status(session) == "running/working"
    shepherd.open_gate("go")

    done = shepherd.reaches(session, "done/finished")
    assert (done["statusSource"], done["statusNote"], done["activity"]) == (
        "hook",
        None,
        "All done.",
    )
    assert [event["event"] for event in shepherd.events(session)] == [
        "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop",
    ]  # fmt: skip
    assert statuses(shepherd, session) == ["running/working", "done/finished"]
    (transcript,) = eventually(lambda: list(shepherd.claude_config.glob("projects/*/*.jsonl")))
    eventually(lambda: '"text":"All done."' in transcript.read_text())
    assert "hook_success" not in transcript.read_text()


def test_an_agent_with_no_prompt_is_ready_and_can_exit(shepherd):
    session = shepherd.start()
    shepherd.reaches(session, "idle/ready")

    shepherd.deliver(session, "/exit")

    assert shepherd.reaches(session, "done/exited")["exitCode"] == 0
    eventually(lambda: shepherd.tmux("list-panes", "-a"), equals="")


def test_esc_in_a_turn_and_in_a_dialog_both_interrupt(shepherd):
    session = shepherd.start(bash("sleep 600"))
    eventually(lambda: shepherd.events(session, "PreToolUse"))
    shepherd.press(session, "Escape")
    shepherd.reaches(session, "idle/interrupted")

    shepherd.deliver(session, script(bash("touch never")))
    shepherd.shows(session, "Do you want to proceed?")
    shepherd.client.interrupt(session["id"])

    shepherd.reaches(session, "idle/interrupted")
    assert shepherd.requests_of(session) == []
    assert not Path(session["worktreePath"], "never").exists()


def test_approving_a_slow_command_in_the_terminal_closes_its_request(shepherd):
    session = shepherd.start(bash(f"touch began; {gate('go')}"))
    shepherd.reaches(session, "blocked/permission")

    shepherd.choose_in_terminal(session, "1")

    assert shepherd.reaches(session, "running/working")["statusSource"] == "poll"
    assert shepherd.requests_of(session) == []
    assert shepherd.events(session, "PostToolUse") == []


@pytest.mark.parametrize(("code", "status"), [(400, "blocked/error"), (429, "blocked/limit")])
@pytest.mark.parametrize("hooks", ["1", "0"])
@pytest.mark.extended(unless=["1-400-blocked/error", "0-429-blocked/limit"])
def test_a_refusal_by_the_model_blocks_until_the_next_message(stage, code, status, hooks):
    shepherd = stage.serve(CLAUDE_CODE_MAX_RETRIES="0", SHEPHERD_HOOKS_INGEST=hooks)
    session = shepherd.start({"error": code})
    assert f"scripted error {code}" in shepherd.reaches(session, status)["activity"]

    shepherd.deliver(session, "Try again.")

    shepherd.reaches(session, "done/finished")


def test_a_subscription_limit_is_blocked_until_its_wait_is_interrupted(stage):
    stage.user_settings(editorMode="vim")  # There, one Esc may only leave insert mode.
    shepherd = stage.as_a_subscriber().serve()
    limit = {
        "status": "rejected",
        "representative-claim": "five_hour",
        "reset": int(time.time()) + 3600,
    }
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}

    session = shepherd.start({"error": 429, "headers": headers})

    assert "5-hour limit" in shepherd.reaches(session, "blocked/limit")["activity"]
    shepherd.shows(session, "Continuing automatically")
    shepherd.client.interrupt(session["id"])
    assert "Continuing automatically" not in shepherd.screen(session)
    assert shepherd.status(session) == "idle/interrupted"


def test_retries_are_shown_though_no_hook_reports_them(shepherd):
    session = shepherd.start({"error": 500, "headers": {"retry-after": "20"}})
    assert shepherd.reaches(session, "running/retrying")["statusSource"] == "poll"


def test_an_agent_that_makes_no_progress_is_stalled_until_it_does(stage):
    shepherd = stage.serve(SHEPHERD_STALL_AFTER_S="3")
    shepherd.allow_all_commands()
    session = shepherd.start(bash(gate("go")))

    shepherd.reaches(session, "blocked/stalled")
    shepherd.open_gate("go")

    shepherd.reaches(session, "done/finished")


def test_a_background_subagent_keeps_it_running_and_it_finishes_once(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start(subagent("Check the build", bash(gate("go"))), {"say": "It is on."})
    shepherd.reaches(session, "running/background")
    eventually(lambda: shepherd.client.subagents()[session["id"]][0].get("currentTool"), "Bash")

    shepherd.crash()
    shepherd.serve()
    (agent,) = shepherd.client.subagents()[session["id"]]
    assert (agent["agentType"], agent["description"]) == ("general-purpose", "Check the build")
    assert "endedAt" not in agent
    assert shepherd.status(session) == "running/background"

    shepherd.open_gate("go")
    shepherd.reaches(session, "done/finished")
    (agent,) = shepherd.client.subagents()[session["id"]]
    assert agent["endedAt"] >= agent["startedAt"]
    assert "currentTool" not in agent
    assert len(shepherd.events(session, "Stop")) == 2
    assert statuses(shepherd, session).count("done/finished") == 1


def test_a_background_command_keeps_it_running(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start(bash(gate("go"), run_in_background=True))
    shepherd.reaches(session, "running/background")
    shepherd.open_gate("go")
    shepherd.reaches(session, "done/finished")


def test_a_killed_agent_has_exited_and_goes_on_after_a_resume(shepherd):
    session = shepherd.start(subagent("Wait", {"sleep": 600}), {"say": "A secret word: quince."})
    before = shepherd.reaches(session, "running/background")
    transcripts = shepherd.claude_config / "projects"
    eventually(lambda: any('quince."}]' in f.read_text() for f in transcripts.glob("*/*.jsonl")))

    os.kill(shepherd.processes(session).child_pid, signal.SIGKILL)

    assert shepherd.reaches(session, "done/exited")["exitCode"] == 137
    assert "endedAt" in shepherd.client.subagents()[session["id"]][0]
    message_id = shepherd.client.send(session["id"], "touch typed-into-a-shell")
    assert shepherd.message(session, message_id)["note"] == "Waits for the session to be resumed."

    shepherd.model.requests.clear()
    shepherd.client.resume(session["id"])

    eventually(lambda: shepherd.message(session, message_id)["state"], equals="delivered")
    after = shepherd.reaches(session, "done/finished")
    assert (after["claudeSessionId"], after["liveSubagents"]) == (before["claudeSessionId"], 0)
    assert shepherd.model_heard("quince")
    assert not Path(session["worktreePath"], "typed-into-a-shell").exists()


def test_a_nested_run_changes_nothing_and_clear_is_followed(shepherd):
    shepherd.allow_all_commands()
    # The nested run is given the same hooks, as it would be if they stood in a settings file.
    overlay = "$(tr '\\0' '\\n' < /proc/$CLAUDE_PID/cmdline | sed -n 3p)"
    nested = f'"$SHEPHERD_CLAUDE" --settings "{overlay}" -p hello < /dev/null'
    shepherd.user_settings(permissions={"allow": ["Bash"]})
    session = shepherd.start(bash(nested), bash(gate("go")))
    first = session["claudeSessionId"]
    eventually(
        lambda: len(shepherd.events(session, "PreToolUse")) == 2 or shepherd.requests_of(session)
    )
    for request in shepherd.requests_of(session):
        shepherd.client.answer(request["id"])
    eventually(lambda: len(shepherd.events(session, "PreToolUse")), equals=2)

    assert [event["sessionId"] == first for event in shepherd.events(session, "Stop")] == [False]
    assert "done/finished" not in statuses(shepherd, session)
    shepherd.open_gate("go")
    assert shepherd.reaches(session, "done/finished")["claudeSessionId"] == first

    shepherd.deliver(session, "/clear")
    second = shepherd.reaches(session, "idle/ready")["claudeSessionId"]
    assert second != first
    shepherd.deliver(session, "Remember the medlar.")
    shepherd.reaches(session, "done/finished")
    shepherd.deliver(session, "/exit")
    shepherd.reaches(session, "done/exited")

    shepherd.client.resume(session["id"])
    assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == second
    shepherd.shows(session, "Remember the medlar.")


def test_with_the_users_hooks_disabled_polling_takes_over_and_says_why(shepherd):
    shepherd.user_settings(disableAllHooks=True)
    session = shepherd.start(bash(f"touch x; {gate('go')}"), {"say": LOOKS_LIKE_A_DIALOG})

    request = shepherd.request_of(session)
    assert (request["kind"], request["toolName"]) == ("permission", "Bash")
    shepherd.client.answer(request["id"], "allow")
    shepherd.reaches(session, "running/working")
    shepherd.open_gate("go")

    done = shepherd.reaches(session, "done/finished")
    shepherd.shows(session, "❯ 1. Yes")
    assert done["statusSource"] == "poll"
    assert "settings.json turns hooks off (disableAllHooks)" in done["statusNote"]
    assert shepherd.events(session) == []
    assert statuses(shepherd, session).count("blocked/permission") == 1


def test_when_hooks_are_refused_polling_takes_over(stage):
    # A wrapper that runs the real CLI as its child, without the token that its hooks need.
    wrapper = stage.folder / "claude"
    wrapper.write_text(f'#!/bin/sh\nunset SHEPHERD_TOKEN\n"{stage.env["SHEPHERD_CLAUDE"]}" "$@"\n')
    wrapper.chmod(0o755)
    shepherd = stage.serve(SHEPHERD_CLAUDE=str(wrapper))
    session = shepherd.start(ask(DATABASE))

    shepherd.reaches(session, "blocked/question")
    shepherd.client.answer(shepherd.request_of(session)["id"], option=2)

    done = shepherd.reaches(session, "done/finished")
    assert done["statusSource"] == "poll"
    assert "no hook has arrived" in done["statusNote"]
    shepherd.shows(session, "→ Postgres")


def test_polling_alone_sees_background_work_and_interrupts(stage):
    shepherd = stage.serve(SHEPHERD_HOOKS_INGEST="0")
    shepherd.allow_all_commands()
    session = shepherd.start(subagent("Wait", bash(gate("go"))), {"say": "It is on."})
    shepherd.reaches(session, "running/background")
    shepherd.open_gate("go")
    shepherd.reaches(session, "done/finished")

    shepherd.deliver(session, script({"sleep": 600}))
    shepherd.client.interrupt(session["id"])

    shepherd.reaches(session, "idle/interrupted")
