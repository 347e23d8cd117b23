"""Listing, showing, piping, completing and waiting, each on one shared server."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from shepherd.cli.listing import shipping_mark
from shepherd.demo.scripted_model import bash
from tests.cli.terminal import at_a_terminal
from tests.harness import eventually
from tests.shipyard import LINES, write

ANSWER = "It is fixed.\n\n" + "Here is why. " * 1_000 + "\nThe end."


@pytest.fixture
def stage(stage):
    stage.may_fork = True  # Nothing here depends on how a command starts.
    return stage


def completed(stage, line):
    words = line.split(" ")
    env = {"COMP_WORDS": "\n".join(words), "COMP_CWORD": str(len(words) - 1)}
    return stage.cli(env=env | {"_SHEPHERD_COMPLETE": "complete_bash"}).split()


def test_work_is_listed_piped_to_git_apply_and_shown_after_it_has_landed(shepherd, yard):
    cli, odd = shepherd.cli, 'a "b"\n\t*é\\.txt'
    yard.commit({"old.py": LINES, "gone": "x\n", "run.sh": "ls\n", "dos": "a\r\n", "logo": b"\0\1"})
    session = shepherd.start(bash("ls missing"), {"say": ANSWER}, name="worker")
    shepherd.client.create_external_session("outside")
    folder = Path(session["worktreePath"])
    write(session, {"old.py": None, "new.py": LINES + "no newline", "gone": None, "empty": ""})
    write(session, {odd: "\x1b[2J\n", os.fsdecode(b"latin-\xe9"): b"caf\xe9\n", "dos": "b\r\n"})
    write(session, {"logo": b"\0\2\xff", "huge.txt": "words\n" * 400_000})
    (folder / "run.sh").chmod(0o755)
    (folder / "link").symlink_to("new.py")
    shepherd.reaches(session, "done/finished")
    yard.git("config", "diff.noprefix", "true")

    def piped(*args):
        with at_a_terminal(shepherd, "diff", "worker", *args, stdout=subprocess.PIPE) as (_, diff):
            patch = diff.stdout.read()
            assert diff.wait() == 0
        return patch

    patch = piped()
    subprocess.run(["git", "apply", "--index"], input=patch, cwd=yard.repo, env=shepherd.env)
    seen = shepherd.fresh(session)["seen"]
    assert yard.git("write-tree") == yard.git("rev-parse", f"{seen}^{{tree}}")
    yard.git("reset", "--quiet", "--hard")
    assert cli("diff", "worker", "new.py").count("diff --git") == 1
    assert cli("diff", "worker", "--new") == ""
    with at_a_terminal(shepherd, "diff", "worker") as (terminal, _):
        terminal.shows("\\x1b[2J")

    eventually(lambda: shepherd.fresh(session)["changedFiles"], equals=11)
    header, row = cli("ls", "--repo", ".", "--status", "done").splitlines()
    assert header.split()[4:7] == ["PROFILE", "REPO", "CHANGES"]
    assert row.split()[:2] + row.split()[5:8] == ["TASK-01", "worker", "repo", "11", "files"]
    assert cli("ls", "--status", "landed", "--json") == "[]\n"
    assert "Did you mean `repo`?" in cli("ls", "--repo", "rpeo", code=1)
    assert "new.py (+1 -0)" in cli("show", "worker").partition("\nChanged\n")[2]

    commit = yard.land(session)["commit"]
    _, row = cli("ls", "--repo", "repo", "--status", "landed").splitlines()
    assert row.split()[6] == "landed"
    assert piped("--landed") == patch
    assert "worker --landed` shows what landed" in cli("diff", "worker", "--stat")
    shown = cli("show", "worker")
    assert "\nAsked\n  Go. STEPS" in shown
    assert "\nSaid\n  It is fixed.\n\n  Here is why." in shown
    assert "\n  The end.\n\nFailed calls\n  Bash: ls missing\n    [failed] Exit code 2" in shown
    assert "  logo (binary)\n" in shown.partition(f"Landed on main as {commit[:12]}\n")[2]
    assert json.loads(cli("show", "worker", "--json"))["finalAnswer"] == ANSWER
    assert "> Bash: ls missing [failed]" in cli("show", "worker", "--conversation")
    logged = cli("log", "worker")
    assert "cannot access 'missing'" in logged
    assert logged.count("Here is why.") > 1_000
    assert " The end.\n" in logged


def test_completion_progress_and_errors(stage):
    assert completed(stage, "shepherd send ") == []
    assert completed(stage, "shepherd new --agent cod") == ["codex"]
    assert stage.home.address() is None
    cli, client = stage.cli, stage.serve().client
    first, second, odd = map(client.create_external_session, ("fix-a", "fix-b", "a $(b)"))
    client.archive(second["id"])
    client.pause_backlog()
    task = client.add_task(stage.repo, "Sweep the yard")
    stage.post_hook(first, "StopFailure", error="server_error", last_assistant_message="API: 529")

    eventually(lambda: completed(stage, "shepherd send "), equals=["fix-a", odd["desig"]])
    assert completed(stage, "shepherd broadcast --to f") == ["fix-a"]
    assert completed(stage, "shepherd restore ") == ["fix-b"]
    assert completed(stage, "shepherd backlog cancel ") == [task["id"][:8]]
    assert completed(stage, f"shepherd --home {stage.folder / 'other'} send ") == []

    assert "\nAsked\n  Sweep the yard" in cli("show", task["id"][:8])
    assert "Stopped by an error\n  API: 529" in cli("show", "fix-a")
    assert [s["name"] for s in json.loads(cli("ls", "-a", "--search", "X-B", "--json"))] == [
        "fix-b"
    ]
    refusal = cli("new", "--budget", "0", code=1)
    assert refusal == "shepherd: --budget is not valid: it must be more than 0.\n"
    as_an_agent = {"CLAUDECODE": "1", "SHEPHERD_TOKEN": first["token"]}
    assert "Ask the user" in cli("ls", env=as_an_agent, code=1)
    detail = stage.http("GET", "/api/sessions", token=first["token"]).json()["detail"]
    assert [word for word in ("SHEPHERD_TOKEN", "file", "folder") if word in detail] == []

    stage.server.send_signal(signal.SIGSTOP)
    try:
        with (
            at_a_terminal(stage, "ls", "--json", stderr=subprocess.PIPE) as (other, unwatched),
            at_a_terminal(stage, "ls", "--json", stdout=subprocess.PIPE) as (terminal, watched),
        ):
            assert completed(stage, "shepherd send ") == []
            terminal.shows("Waiting for the server")
            stage.server.send_signal(signal.SIGCONT)
            assert len(json.loads(watched.communicate()[0])) == 2
            assert terminal.shown.endswith("\r\x1b[K")
            eventually(lambda: other.shown and unwatched.poll() == 0)
            assert unwatched.stderr.read() == b""
    finally:
        stage.server.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("landing", "changed_files", "pull", "mark"),
    [
        ({"state": "landed", "head": "now"}, 3, None, "landed"),
        ({"state": "landed", "head": "earlier"}, 0, None, "landed"),
        ({"state": "landed", "head": "earlier"}, 1, None, ""),
        ({"state": "undone", "head": "now"}, 3, None, ""),
        ({"state": "testing", "head": "now"}, 3, None, "landing"),
        (None, 3, {"state": "merged", "head": "now"}, "landed"),
        (None, 0, None, ""),
    ],
)
def test_only_the_present_work_is_marked_as_landed(landing, changed_files, pull, mark):
    session = {"snapshot": "now", "changedFiles": changed_files, "pullRequest": pull}
    assert shipping_mark(session, landing and landing | {"withAgent": False}) == mark
