"""The `shepherd` command, as a user types it."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shepherd import build_hooks_fragment
from shepherd.demo.scripted_model import ask, bash, question, script
from shepherd.domain.tokens import new_token
from tests.harness import eventually

pytestmark = pytest.mark.unforked


def test_a_day_with_the_cli(stage):
    cli = stage.cli
    stage.git(stage.repo, "switch", "--quiet", "-c", "feature")
    database = question("Which database?", {"SQLite": "A file", "Postgres": "A server"})
    prompt = f"- tidy up {script(bash('touch x'), ask(database))}"

    assert "on shepherd/quick, from feature" in cli("new", "-n", "quick", "Say", "hello.")
    cli("new", prompt, "--name", "tidy", "--permission-mode", "manual")
    assert "done/finished" in cli("wait", "quick")
    assert "blocked/permission" in cli("wait", "tidy")

    listed = json.loads(cli("ls", "--json"))
    assert [(s["name"], s["prompt"]) for s in listed] == [("tidy", prompt), ("quick", "Say hello.")]
    assert "shepherd answer tidy" in cli("ls")
    assert "command: touch x" in cli("answer", "tidy")
    assert "Allowed: Bash: touch x" in cli("answer", listed[0]["id"][:6], "yes")
    cli("wait", "tidy", "--until", "question")
    (request,) = json.loads(cli("requests", "--json"))
    assert "Answered: Postgres" in cli("answer", request["id"], "2")
    assert "answered or gone" in cli("answer", request["id"], "1", code=1)
    cli("wait", "tidy", "--until", "done")

    assert cli("send", "tidy", "-", stdin=script(bash("sleep 600"))) == "Delivered.\n"
    assert "running/working" in cli("wait", "tidy", "--timeout", "0.2", code=124)
    assert "idle/interrupted" in cli("interrupt", "tidy")
    assert "request               Bash: touch x" in cli("log", "tidy")
    assert json.loads(cli("messages", "tidy", "--json"))[0]["state"] == "delivered"
    assert json.loads(cli("subagents", "tidy", "--json")) == []
    assert "has not ended" in cli("resume", "tidy", code=1)

    assert "Stopped the server" in cli("stop")
    assert stage.home.address() is None
    assert "Interrupted" in cli("screen", "tidy")
    assert "on shepherd/neat" in cli("rename", "tidy", "neat")
    assert "Did you mean `neat`?" in cli("archive", "naet", code=1)
    cli("archive", "neat", "quick")
    assert "No sessions" in cli("ls")
    cli("restore", "neat")
    assert "idle/ready" in cli("wait", "neat")
    assert json.loads(cli("broadcast", "Thanks.", "--json"))["total"] == 1


@pytest.mark.extended
def test_commands_that_race_to_start_the_server_share_one(stage):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: stage.cli("ls", "--json"), range(3))) == ["[]\n"] * 3
    assert "already runs" in stage.cli("serve", code=1)


@pytest.mark.extended
def test_a_server_that_loses_the_race_does_not_start_later(stage):
    slow, waits = stage.folder / "slow", stage.folder / "waits"
    slow.mkdir()
    (slow / "sitecustomize.py").write_text(
        "import signal, sys\n"
        f"if 'serve' in sys.orig_argv: open({str(waits)!r}, 'w'); signal.pause()\n"
    )
    with ThreadPoolExecutor() as pool:
        late = pool.submit(stage.cli, "ls", env={"PYTHONPATH": str(slow)})
        eventually(waits.exists)
        stage.cli("ls")
        late.result()

    stage.cli("stop")

    eventually(stage.own_processes, equals=[])


@pytest.mark.extended
def test_a_server_that_cannot_start_says_why(stage):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = {"SHEPHERD_PORT": str(taken.getsockname()[1]), "SHEPHERD_AGENT_INGRESS_PORT": "0"}
        for command in ("serve", "ls", "doctor"):
            assert "already in use. End what uses it, or set SHEPHERD_PORT" in stage.cli(
                command, env=port, code=1
            )
    assert "127.0.0.1" in stage.cli("serve", "--no-auth", "--host", "0.0.0.0", code=1)
    as_an_agent = {"CLAUDECODE": "1", "SHEPHERD_TOKEN": new_token()}
    assert "not from an agent" in stage.cli("ls", env=as_an_agent, code=1)
    assert "SHEPHERD_PORT is not valid" in stage.cli("serve", env={"SHEPHERD_PORT": "x"}, code=1)
    for text, words in (
        ("prot = 1", "Did you mean `port`?"),
        ("host = “x”", "straight quotes"),
        ("hooks_ingest = 7", "`hooks_ingest` in"),
    ):
        stage.home.config_file.write_text(text)
        assert words in stage.cli("ls", code=1)


def test_a_flag_wins_over_the_environment_and_that_over_the_file(stage):
    stage.home.create()
    stage.home.config_file.write_text('port = 1\ntoken = "from-the-file"\n', "utf-8-sig")
    stage.serve("--host", "127.0.0.1", SHEPHERD_HOST="not a host")

    assert not stage.client.url.endswith(":1")
    assert stage.http("GET", "/api/sessions", token="from-the-file").is_success
    assert stage.cli("ls", "--json") == "[]\n"


def test_doctor_names_what_is_missing(stage):
    findings = json.loads(stage.cli("doctor", "--json"))
    assert {f["result"] for f in findings if f["check"] != "caps"} == {"ok"}
    report = stage.cli("doctor", env={"PATH": "/nowhere", "SHEPHERD_CLAUDE": "claude"}, code=1)
    assert all(
        words in report
        for words in ("install git", "install tmux", "install bubblewrap", "npm install")
    )
    assert stage.home.address() is None


def test_hooks_prints_the_fragment(stage):
    printed = json.loads(stage.cli("hooks", env={"SHEPHERD_PORT": "9000"}))
    where = {"base_url": "http://127.0.0.1:9001", "session_id": "SESSION_ID"}
    assert printed == {"hooks": build_hooks_fragment(token="", **where)}


def test_an_agents_text_is_never_obeyed_by_the_terminal(shepherd):
    session = shepherd.client.create_external_session("evil")
    command = "echo safe\x1b[2K\r\u202erm -rf [bold]"
    shepherd.post_hook(
        session, "PermissionRequest", tool_name="Bash", tool_input={"command": command}
    )

    for args in (["ls"], ["requests"], ["log", "evil"]):
        shown = shepherd.cli(*args)
        assert "safe\\x1b[2K" in shown
        assert "\\u202erm -rf [bold]" in shown


@pytest.fixture
def terminal(stage):
    """Run a command in a tmux that stands in for the user's own."""

    def tmux(*args):
        argv = ["tmux", "-u", "-S", str(stage.folder / "user.sock"), "-f", os.devnull, *args]
        return subprocess.run(argv, env=stage.env, capture_output=True, text=True).stdout

    class Terminal:
        def run(self, *args):
            command = ["sh", "-c", '"$@"; echo "back with $?"; read _', "sh", sys.executable]
            tmux(
                "new-session",
                "-d",
                "-x",
                "110",
                "-y",
                "35",
                "-c",
                str(stage.repo),
                *command,
                "-m",
                "shepherd",
                *args,
            )

        def press(self, *keys):
            tmux("send-keys", *keys)

        def shows(self, text):
            eventually(lambda: text if text in (seen := tmux("capture-pane", "-p")) else seen, text)

    yield Terminal()
    tmux("kill-server")


@pytest.mark.extended
def test_attach_from_inside_the_users_tmux_shows_the_way_back(shepherd, terminal):
    session = shepherd.start(name="mine")
    assert "takes a terminal" in shepherd.cli("attach", "mine", code=1)

    terminal.run("attach", "mine")
    terminal.shows("Ctrl-Q detaches")
    terminal.shows("for shortcuts")
    terminal.press("-l", "typed by hand")
    shepherd.shows(session, "typed by hand")
    terminal.press("C-q")

    terminal.shows("back with 0")
    assert shepherd.status(session) == "idle/ready"


@pytest.mark.extended
def test_ls_watch_follows_changes_and_outlasts_the_server(shepherd, terminal):
    session = shepherd.client.create_external_session("outside")
    terminal.run("ls", "--watch")
    terminal.shows("idle/ready")
    shepherd.crash()
    terminal.shows("The server is down")
    shepherd.serve()
    shepherd.post_hook(session, "Stop", last_assistant_message="Finished [red]it.")
    terminal.shows("Finished [red]it.")


def test_answer_asks_at_a_terminal(shepherd, terminal):
    session = shepherd.start(bash("touch approved"))
    shepherd.request_of(session)
    terminal.run("answer")
    terminal.shows("Allow? yes, no or always")
    terminal.press("y", "Enter")
    shepherd.reaches(session, "done/finished")
    assert Path(session["worktreePath"], "approved").exists()


@pytest.mark.extended
def test_watch_supervises_a_claude_in_the_users_own_terminal(shepherd, terminal):
    prompt = f"Go. {script(bash('touch approved'), {'say': 'Made it.'})}"
    terminal.run("watch", "--name", "mine", "--permission-mode", "manual", prompt)
    (session,) = eventually(shepherd.client.sessions)
    assert (session["name"], session["external"], session["worktreePath"]) == ("mine", True, None)
    request = shepherd.request_of(session)

    shepherd.crash()
    shepherd.serve()
    shepherd.client.answer(request["id"], "allow")

    shepherd.reaches(session, "done/finished")
    assert (shepherd.repo / "approved").exists()
    assert "terminal of its own" in shepherd.cli("send", "mine", "Hello", code=1)
    terminal.press("-l", "/exit")
    terminal.shows("/exit")
    terminal.press("Enter")
    terminal.shows("back with 0")
    shepherd.reaches(session, "done/exited")
