"""Nothing is lost, and no agent is held up, whatever happens to the server."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from shepherd import ServerUnreachable
from shepherd.demo.scripted_model import bash, subagent
from tests.harness import eventually, gate, git_hook


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], ids=lambda s: s.name
)
@pytest.mark.extended(unless=["SIGKILL"])
def test_every_tool_call_is_stored_once_and_in_order(shepherd, how):
    shepherd.allow_all_commands()
    commands = [f"echo {number}" for number in range(12)]
    commands[4] = gate("server-is-down")
    session = shepherd.start(*map(bash, commands), {"say": "Twelve calls made."})
    eventually(lambda: len(shepherd.events(session, "PostToolUse")) >= 3)

    if how == signal.SIGSTOP:
        shepherd.server.send_signal(how)
    else:
        assert shepherd.crash(how) == (0 if how == signal.SIGTERM else -how)
    shepherd.open_gate("server-is-down")
    shepherd.shows(session, "● Twelve calls made.")
    shepherd.shows(session, "done ")
    assert "hook" not in shepherd.screen(session)
    if how == signal.SIGSTOP:
        shepherd.server.send_signal(signal.SIGCONT)
    else:
        shepherd.serve()

    assert shepherd.reaches(session, "done/finished")["statusSource"] == "hook"
    events = shepherd.events(session)
    calls = [(e["event"], e["payload"]["tool_input"]["command"]) for e in events if "toolName" in e]
    assert calls == [(name, c) for c in commands for name in ("PreToolUse", "PostToolUse")]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))


def test_a_request_opened_before_a_crash_can_be_answered_after_it(shepherd):
    session = shepherd.start(bash("touch approved"))
    request = shepherd.request_of(session)

    shepherd.crash()
    shepherd.serve()
    assert shepherd.requests_of(session) == [request]
    shepherd.client.answer(request["id"], "allow")

    shepherd.reaches(session, "done/finished")
    assert Path(session["worktreePath"], "approved").exists()


def test_a_subagent_is_not_left_waiting_unseen_while_the_server_is_down(shepherd):
    wait = {"tool": "Bash", "input": {"command": gate("go")}}
    session = shepherd.start(subagent("Make it", wait, bash("touch sub")), {"say": "It is on."})
    first = shepherd.request_of(session)
    shepherd.client.answer(first["id"])
    shepherd.crash()
    shepherd.open_gate("go")

    shepherd.shows(session, "from the general-purpose agent")

    shepherd.serve()
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    shepherd.reaches(session, "done/finished")
    assert Path(session["worktreePath"], "sub").exists()


def test_an_agent_that_exits_while_the_server_is_down_has_its_exit_recorded(shepherd):
    session = shepherd.start({"say": "Hello."})
    shepherd.reaches(session, "done/finished")
    shepherd.crash()

    sidecar = psutil.Process(shepherd.processes(session).sidecar_pid)
    shepherd.press(session, "-l", "/exit")
    shepherd.shows(session, "/exit")
    shepherd.press(session, "Enter")
    eventually(lambda: not sidecar.is_running() or sidecar.status() == psutil.STATUS_ZOMBIE)
    shepherd.serve()

    assert (shepherd.status(session), shepherd.fresh(session)["exitCode"]) == ("done/exited", 0)
    assert shepherd.events(session)[-1]["event"] == "SessionEnd"


@pytest.mark.parametrize("how", ["power cut", "tmux ended"])
def test_after_a_reboot_sessions_are_lost_and_can_be_resumed_or_archived(shepherd, how):
    shepherd.allow_all_commands()
    kept, dropped = shepherd.start(bash(gate("go")), {"say": "Medlar."}), shepherd.start()
    eventually(lambda: shepherd.events(kept, "PreToolUse"))
    shepherd.crash()
    shepherd.open_gate("go")
    transcripts = shepherd.claude_config / "projects"
    eventually(lambda: any('Medlar."}],' in f.read_text() for f in transcripts.glob("*/*.jsonl")))

    if how == "power cut":
        running = shepherd.own_processes()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in running:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
    else:
        shepherd.tmux("kill-server")
    eventually(shepherd.own_processes, equals=[])
    (shepherd.home.path / "tmux.sock").unlink(missing_ok=True)
    shepherd.serve()

    assert [shepherd.status(session) for session in (kept, dropped)] == ["done/lost"] * 2
    assert len(shepherd.events(kept, "PostToolUse")) == 1  # From the spool that was left.
    shepherd.client.archive(dropped["id"])
    shepherd.client.resume(kept["id"])
    assert shepherd.reaches(kept, "idle/ready")["claudeSessionId"] == kept["claudeSessionId"]
    shepherd.shows(kept, "● Medlar.")


def test_no_session_is_declared_dead_because_tmux_does_not_answer(stage):
    tools = stage.folder / "bin"
    tools.mkdir()
    broken, failures = stage.folder / "broken", stage.folder / "failures"
    (tools / "tmux").write_text(
        f'#!/bin/sh\nif [ -e "{broken}" ]; then\n'
        f'echo >> "{failures}"; cat "{broken}" >&2; exit 1; fi\n'
        f'exec {shutil.which("tmux")} "$@"\n'
    )
    (tools / "tmux").chmod(0o755)
    shepherd = stage.serve(PATH=f"{tools}:{stage.env['PATH']}")
    session = shepherd.start(bash("touch x"))
    request = shepherd.request_of(session)

    for words in ("server exited unexpectedly", "no server running on tmux.sock"):
        failures.write_text("")
        broken.write_text(words)
        eventually(lambda: len(failures.read_text()) >= 7)
        assert shepherd.requests_of(session) == [request]
    broken.unlink()

    shepherd.client.answer(request["id"])
    shepherd.reaches(session, "done/finished")


def test_a_killed_sidecar_leaves_no_agent_behind_and_is_reported_once(shepherd):
    session, other = shepherd.start({"say": "Hello."}), shepherd.start()
    shepherd.reaches(session, "done/finished")
    processes = shepherd.processes(session)

    os.kill(processes.sidecar_pid, signal.SIGKILL)

    shepherd.reaches(session, "done/lost")
    assert processes.child_pid not in [process.pid for process in shepherd.own_processes()]
    shepherd.tmux("kill-session", "-t", f"={other['id']}:")
    eventually(lambda: other["id"] in shepherd.home.log_file.read_text())
    assert shepherd.home.log_file.read_text().count(session["id"]) == 1


def test_a_start_that_a_crash_cuts_short_is_taken_back(shepherd):
    hook = shepherd.repo / ".git" / "hooks" / "post-checkout"
    git_hook(hook, f"kill -9 {shepherd.server.pid}")
    with pytest.raises(ServerUnreachable):
        shepherd.start(name="half-made")
    shepherd.server.wait()
    eventually(lambda: [p for p in shepherd.own_processes() if "tmux" not in p.name()], equals=[])
    assert "shepherd/half-made" in shepherd.git(shepherd.repo, "branch")

    shepherd.serve()

    assert shepherd.client.sessions(archived=True) == []
    assert shepherd.git(shepherd.repo, "branch") == "* main"
    assert list(shepherd.home.work.workspaces.iterdir()) == []
    assert shepherd.tmux("list-panes", "-a") == ""
