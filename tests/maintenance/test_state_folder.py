"""A file of the state folder that is removed or damaged is made again, or named as the cause."""

import socket
from contextlib import chdir

import pytest

from shepherd.demo.scripted_model import script
from shepherd.system import process_tree
from tests.harness import eventually


def zero_fill(path):
    path.write_bytes(bytes(path.stat().st_size))


def leave_dead_socket(path):
    """tmux leaves one when `tmux attach` finds no server, starts one, and that one exits."""
    path.unlink()
    with chdir(path.parent), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path.name)


def test_agents_stay_reachable_when_the_socket_of_tmux_is_removed(shepherd):
    path, first = shepherd.home.path / "tmux.sock", shepherd.start()
    shepherd.reaches(first, "idle/ready")

    path.unlink()
    shepherd.deliver(first, script({"say": "One."}))
    shepherd.reaches(first, "done/finished")

    leave_dead_socket(path)
    second = shepherd.start()  # It must not get a tmux server of its own.
    names = shepherd.tmux("list-sessions", "-F", "#{session_name}").split()
    assert sorted(names) == sorted([first["id"], second["id"]])


def test_doctor_names_a_second_tmux_server_that_has_taken_the_socket(stage):
    stage.home.create()
    (stage.home.path / "tmux.conf").touch()
    pids = []
    try:
        for name in ("first", "second"):
            (stage.home.path / "tmux.sock").unlink(missing_ok=True)
            pids.append(stage.tmux("new-session", "-dP", "-F", "#{pid}", "-s", name, "sleep 600"))

        assert "2 tmux servers run" in stage.cli("doctor", code=1)
    finally:
        for pid in pids:
            process_tree.end(int(pid), 2)


@pytest.mark.parametrize("content", [bytes(53), b"\xff\xfe\x80"], ids=["zeros", "binary"])
def test_a_damaged_token_file_is_named_and_the_next_server_replaces_it(shepherd, content):
    shepherd.home.token_file.write_bytes(content)

    assert f"{shepherd.home.token_file} is damaged" in shepherd.cli("ls", code=1)
    assert "token is damaged" in shepherd.cli("doctor", code=1)
    eventually(shepherd.client.health, equals=False)
    shepherd.cli("stop")
    shepherd.serve()

    assert shepherd.cli("ls", "--json").strip() == "[]"


@pytest.mark.parametrize("name", ["server.json", "server.lock"])
def test_commands_find_the_running_server_after_its_address_or_lock_is_lost(shepherd, name):
    shepherd.client.create_external_session("outside")
    address, path = shepherd.home.address(), shepherd.home.path / name

    zero_fill(path) if name == "server.json" else path.unlink()

    assert "outside" in shepherd.cli("ls")
    assert shepherd.home.address() == address


def test_a_database_that_is_removed_under_the_server_is_named(shepherd):
    aside = shepherd.home.database.rename(shepherd.folder / "aside.db")

    eventually(shepherd.client.health, equals=False)
    assert "shepherd.db was removed or replaced" in shepherd.cli("doctor", code=1)

    aside.rename(shepherd.home.database)
    eventually(shepherd.client.health)


def test_a_damaged_push_key_is_named(stage):
    stage.home.create()
    stage.home.push_key_file.write_bytes(bytes(241))

    response = stage.serve().http("GET", "/api/push/key")

    assert "push-key.pem is damaged" in response.text
