"""The repo's `run` services and its `teardown`."""

import json
import socket
from pathlib import Path

import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from shepherd.domain.workspace_commands import LISTEN_WITHIN_MS, CommandState, Listener, service_of
from tests.harness import PYTHON, eventually

SERVE = f"{PYTHON} -u -m http.server --bind 127.0.0.1"


def states(shepherd, session):
    """These are the session's own, which the server keeps up to date without being asked."""
    return {each["name"]: each["state"] for each in shepherd.fresh(session)["services"]}


def fetch(port):
    get = (
        f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/README.md').read())"
    )
    return f'{PYTHON} -c "{get}"'


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_services_start_stop_and_outlive_the_server_and_the_agent(shepherd, yard, profile):
    shepherd.allow_all_commands()
    yard.configure(run={"web": f"{SERVE} $PORT", "crash": "echo Oh no; exit 3"})
    session = shepherd.reaches(shepherd.start_in(profile, name="ann"), "idle/ready")
    client, port = shepherd.client, session["port"] + 1
    assert [(s["name"], s["state"], s["port"]) for s in client.services("ann")] == [
        ("web", "stopped", port),
        ("crash", "stopped", port + 1),
    ]

    assert "Oh no" in shepherd.cli("run", "ann", code=1)
    assert states(shepherd, session) == {"web": "running", "crash": "failed"}
    assert shepherd.fresh(session)["listening"] == [port]
    assert "Hello" in shepherd.run_in(session, fetch(port))
    assert "Hello" in client.exec("ann", fetch(port))["output"]
    if profile == "autonomous":
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))

    shepherd.crash()
    shepherd.tmux("kill-session", "-t", f"={session['id']}:")
    client = shepherd.serve().client
    shepherd.reaches(session, "done/lost")
    client.resume("ann")
    shepherd.reaches(session, "idle/ready")
    assert "Hello" in shepherd.run_in(session, fetch(port))
    assert client.start_service("ann", "web")["state"] == "running"
    assert client.service_log("ann", "web").count("GET /README.md") == 3

    assert client.stop_service("ann", "web")["state"] == "stopped"
    assert shepherd.fresh(session)["listening"] == []
    client.start_service("ann", "web")
    eventually(lambda: states(shepherd, session)["web"], equals="running")
    client.archive("ann")
    eventually(lambda: [p for p in shepherd.own_processes() if p.pid != shepherd.server.pid], [])
    assert shepherd.fresh(session)["services"] == []


def test_a_taken_port_and_an_unknown_service_are_named(shepherd, yard):
    session = shepherd.reaches(shepherd.start(name="ann"), "idle/ready")
    assert "has no `run` command" in shepherd.cli("run", "ann", code=1)
    with pytest.raises(ApiError, match="a service's name"):
        yard.configure(run={"../web": "true"})
    with pytest.raises(ApiError, match="Move it above"):
        yard.configure(run={"web": "true", "test": "make test"})
    yard.commit({".shepherd.toml": "[run]\nweb = 'true'\n"})
    shepherd.cli("init", "--yes", "--no-try", "--test", "true")
    assert (yard.repo / ".shepherd.toml").read_text().startswith('test = "true"\n[run]')
    yard.configure(run=f"{SERVE} $PORT")

    assert "Did you mean `run`" in shepherd.cli("run", "ann", "rnu", code=1)
    with socket.create_server(("127.0.0.1", session["port"] + 1)):
        assert "Another program has taken port" in shepherd.cli("run", "ann", code=1)
        assert shepherd.client.previews("ann") == []
    [service] = json.loads(shepherd.cli("run", "ann", "--json"))
    assert service["state"] == "running"


def test_the_files_commands_run_only_with_consent_to_what_was_shown(shepherd, yard):
    ran = shepherd.folder / "ran"
    yard.commit({".shepherd.toml": f'run = "echo run >> {ran}"\nteardown = "echo down >> {ran}"\n'})
    refused = shepherd.start(name="ann")
    asked = shepherd.request_of(refused)
    assert (asked["input"]["run"], bool(asked["input"]["teardown"])) == (
        {"run": f"echo run >> {ran}"},
        True,
    )
    shepherd.client.answer(asked["id"], "deny")
    shepherd.reaches(refused, "idle/ready")

    assert "have not agreed" in shepherd.cli("archive", "ann")
    shepherd.client.restore("ann")
    shepherd.reaches(refused, "idle/ready")

    assert "once you agree" in shepherd.cli("run", "ann", code=1)
    asked = shepherd.request_of(refused)
    yard.commit({".shepherd.toml": f'run = "echo new >> {ran}"\nteardown = "echo down >> {ran}"\n'})
    with pytest.raises(ApiError, match="once you agree"):
        shepherd.client.answer(asked["id"], "allow")
    assert not ran.exists()
    shepherd.client.answer(shepherd.request_of(refused, other_than=asked)["id"], "allow")
    eventually(lambda: states(shepherd, refused), equals={"run": "exited"})
    shepherd.client.archive("ann")
    assert ran.read_text() == "new\ndown\n"


def test_one_consent_starts_all_the_services_that_were_asked_for(shepherd, yard):
    session = shepherd.reaches(shepherd.start(name="ann"), "idle/ready")
    yard.commit(
        {".shepherd.toml": "teardown = 'echo down'\n[run]\na = 'true'\nb = 'true'\nc = 'true'\n"}
    )

    assert "once you agree" in shepherd.cli("run", "ann", "a", "c", code=1)
    asked = shepherd.request_of(session)
    assert "At each archive: echo down" in json.dumps(asked)
    shepherd.client.answer(asked["id"], "allow")

    eventually(lambda: states(shepherd, session), equals={"a": "exited", "c": "exited"})


@pytest.mark.parametrize(
    ("teardown", "note"),
    [
        ("rm work.txt; echo No database; exit 2", "exit code 2. Its last output was: No database"),
        ("sleep 987", "was ended after 1 s"),
    ],
)
def test_a_bad_teardown_loses_no_work_and_stops_no_archive(shepherd, yard, teardown, note):
    shepherd.allow_all_commands()
    yard.configure(setup="echo once >> setup.log", teardown=teardown, teardownTimeoutS=1)
    session = shepherd.reaches(shepherd.start(bash("touch work.txt")), "done/finished")

    shepherd.client.archive(session["id"])

    assert note in shepherd.fresh(session)["statusNote"]
    assert [file["path"] for file in shepherd.client.diff(session["id"])["files"]] == ["work.txt"]
    assert not [p for p in shepherd.own_processes() if "987" in p.cmdline()]
    shepherd.client.restore(session["id"])
    shepherd.reaches(session, "idle/ready")
    assert Path(session["worktreePath"], "setup.log").read_text() == "once\nonce\n"


@pytest.mark.parametrize(
    ("command", "ports", "expected"),
    [
        (CommandState("service-a", True, 0), [], ("starting", 5)),
        (CommandState("service-a", True, LISTEN_WITHIN_MS), [], ("not-listening", 5)),
        (CommandState("service-a", True, 0), [9, 7], ("running", 7)),
        (CommandState("service-a", False, 0, 0), [3, 5], ("running", 5)),
        (CommandState("service-a", False, 0, 0), [], ("exited", 5)),
    ],
)
def test_a_services_state_follows_what_it_listens_on(command, ports, expected):
    listeners = [Listener(1, "shell"), *(Listener(port, command.name) for port in ports)]
    service = service_of(command, listeners, 5)
    assert (service["state"], service["port"]) == expected
