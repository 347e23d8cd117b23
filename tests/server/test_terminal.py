"""The terminal socket."""

import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.harness import eventually


def view(shepherd, session, query="cols=100&rows=30"):
    url = f"ws{shepherd.client.url[4:]}/pty/{session['id']}?{query}"
    return connect(url, additional_headers=shepherd.client.headers, proxy=None, max_queue=None)


def read_until(socket, wanted):
    seen = b""
    while wanted not in seen:
        seen += socket.recv(60)


def size(shepherd, session):
    screen = shepherd.client.call("GET", f"/api/sessions/{session['id']}/screen")
    return screen["cols"], screen["rows"]


def test_a_viewer_types_resizes_and_is_told_of_the_end(shepherd):
    session = shepherd.start()
    with view(shepherd, session) as socket:
        read_until(socket, b"shortcuts")
        socket.send("\x00resize:90:25\n")
        eventually(lambda: size(shepherd, session), equals=(90, 25))
        socket.send("\x00resize:2:1\n")
        socket.send("héllo".encode())
        shepherd.shows(session, "héllo")
        socket.send("\r")
        shepherd.reaches(session, "done/finished")
        assert (size(shepherd, session), shepherd.prompts(session)) == ((90, 25), ["héllo"])

        shepherd.deliver(session, "/exit")

        with pytest.raises(ConnectionClosed, match="4001"):
            read_until(socket, b"never printed")
    with view(shepherd, session) as socket, pytest.raises(ConnectionClosed, match="4001"):
        socket.recv(60)


def test_terminals_that_open_and_close_leave_nothing_open(shepherd):
    session = shepherd.start()
    shepherd.reaches(session, "idle/ready")
    server = psutil.Process(shepherd.server.pid)

    def open_and_close(times):
        for _ in range(times):
            with view(shepherd, session) as socket:
                socket.recv(60)

    open_and_close(1)
    before = server.num_fds()
    open_and_close(20)

    eventually(server.children, equals=[])
    eventually(lambda: server.num_fds() < before + 10)  # The database opens a few files late.
    eventually(lambda: shepherd.tmux("list-clients"), equals="")
