"""What an agent may send, at the ingress and at its sidecar, each with its memory capped."""

import json
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from select import select
from urllib.parse import urlsplit

import msgspec
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from shepherd.domain.body_limits import MAX_BODY_BYTES, MAX_DEPTH, MAX_VALUES
from shepherd.domain.launch import SIDECAR_URL, LaunchSpec
from shepherd.domain.rate_limiter import BURST_BYTES, MAX_SUBAGENTS, PAUSE_AFTER_REFUSAL_S
from shepherd.sidecar.connections import MAX_AT_ONCE
from shepherd.sidecar.run_folder import RunFolder
from shepherd.sidecar.spool import MAX_BYTES as MAX_SPOOL_BYTES
from shepherd.sidecar.wire import LINK_VERSION, Hello, Kind, Record
from tests.harness import eventually

ROOM_BYTES = 150_000_000


def cap_memory(pid):
    process = psutil.Process(pid)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + ROOM_BYTES,) * 2)


class Endpoint:
    def __init__(self, url, session):
        self.session, self.address = session, urlsplit(url).netloc
        self.path = f"/api/sessions/{session['id']}/hooks"
        self.connection = HTTPConnection(self.address)
        self.taken = 0

    def post(self, body, token=None):
        headers = {"Authorization": f"Bearer {token or self.session['token']}"}
        self.connection.request("POST", self.path, body, headers)
        response = self.connection.getresponse()
        self.taken += response.status < 300
        self.said = response.read().decode()
        return response.status

    def begin(self, length):
        """Return a socket on which a body of this length has been promised."""
        opened = socket.create_connection(self.address.split(":"), timeout=60)
        opened.sendall(self.head(length))
        return opened

    def head(self, length):
        return (
            f"POST {self.path} HTTP/1.1\r\nHost: {self.address}\r\nContent-Length: {length}\r\n"
            f"Authorization: Bearer {self.session['token']}\r\n\r\n"
        ).encode()


@pytest.fixture(params=["ingress", "sidecar"])
def endpoint(request, shepherd):
    session = shepherd.client.create_external_session()
    url = shepherd.home.address().ingress_url
    cap_memory(shepherd.server.pid)
    with ExitStack() as stack:
        if request.param != "ingress":
            folder = RunFolder(shepherd.folder / "run")
            agent = shepherd.folder / "agent"
            agent.write_text('#!/bin/sh\necho "$2"\nexec cat\n')
            agent.chmod(0o700)
            spec = LaunchSpec(
                session_id=session["id"], run=1, token=session["token"], executable=str(agent),
                args=[], overlay=SIDECAR_URL, hooks_need_token=True, env=shepherd.env,
                cwd=str(shepherd.folder), ingress_url=url,
                mcp_config=SIDECAR_URL if request.param == "unapproved" else None,
            )  # fmt: skip
            folder.write_spec(spec)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            sidecar = subprocess.Popen(folder.sidecar_argv(), env=shepherd.env, **pipes)
            url = stack.enter_context(sidecar).stdout.readline().decode().strip()
            cap_memory(sidecar.pid)
        endpoint = Endpoint(url, session)
        with closing(endpoint.connection):
            yield endpoint


def hook(value=b"0", **fields):
    return json.dumps({"session_id": "c", **fields}).encode()[:-1] + b', "x": %b}' % value


def nested(depth):
    return b"[" * depth + b"]" * depth


@pytest.mark.extended(unless=["sidecar"])
def test_past_a_limit_comes_a_refusal_and_all_else_is_stored(shepherd, endpoint):
    with endpoint.begin(MAX_BODY_BYTES + 1) as promised:
        assert promised.recv(12) == b"HTTP/1.1 413"  # Before any of the body is sent.
    for value, why in (
        (nested(MAX_DEPTH), "levels deep"),
        (nested(MAX_VALUES // 2), "levels deep"),
        (b'{"long": "%b", "deep": %b}' % (b"x" * 1_000_000, nested(MAX_DEPTH)), "levels deep"),
        (b"[%b0]" % (b"[]," * 5_000_000), "values"),
        (b'[%b""]' % (b'"\\\\",' * 3_000_000), "values"),
    ):
        assert (endpoint.post(hook(value)), why in endpoint.said) == (413, True)
    assert endpoint.post(iter([b" " * MAX_BODY_BYTES, b" "])) == 413
    assert endpoint.post(b"{}") == 400
    assert endpoint.post(hook(), token="another") == 401

    source = json.dumps('f([{"a": 1}, "\\\\"]),\n' * MAX_VALUES).encode()  # Only looks like values.
    for value in (nested(MAX_DEPTH - 1), source, b'"%b"' % (b"x" * (MAX_BODY_BYTES - 100))):
        assert endpoint.post(hook(value)) < 300

    with ExitStack() as stack:  # Together these would not fit under the cap.
        uploads = [stack.enter_context(endpoint.begin(MAX_BODY_BYTES)) for _ in range(16)]
        for upload in uploads:
            upload.sendall(b" " * (MAX_BODY_BYTES - 1))
        eventually(lambda: len(select(uploads, [], [], 0)[0]) >= len(uploads) - 2)
        assert {upload.recv(12) for upload in select(uploads, [], [], 0)[0]} == {b"HTTP/1.1 429"}
    eventually(lambda: endpoint.post(hook(b'"%b"' % (b"x" * 1_000_000))) < 300)

    starts = [
        hook(hook_event_name="SubagentStart", agent_id=str(n)) for n in range(MAX_SUBAGENTS + 1)
    ]
    assert [endpoint.post(start) < 300 for start in starts] == [True] * MAX_SUBAGENTS + [False]
    assert "sub-agents" in endpoint.said
    began = time.monotonic()
    assert [endpoint.post(starts[-1]) for _ in range(11)] == [429] * 11
    assert time.monotonic() - began > 9 * PAUSE_AFTER_REFUSAL_S  # Each waits for the one before.
    endpoint.post(hook(hook_event_name="SubagentStop", agent_id="0"))
    assert endpoint.post(starts[-1]) < 300

    eventually(lambda: len(shepherd.events(endpoint.session)), equals=endpoint.taken)

    # A refused body is counted too, and spends the rate limit quickest.
    junk = b"x" * (MAX_BODY_BYTES // 2)
    most = 10 * BURST_BYTES // len(junk)
    assert 429 in (endpoint.post(junk) for _ in range(most))
    assert "MiB a second" in endpoint.said
    other = Endpoint(shepherd.home.address().ingress_url, shepherd.client.create_external_session())
    with closing(other.connection):
        assert other.post(hook()) == 202
    eventually(lambda: endpoint.post(hook()) < 300)


@pytest.mark.parametrize("endpoint", ["unapproved"], indirect=True)
def test_a_call_past_a_limit_does_not_get_around_approval(endpoint):
    call = {"hook_event_name": "PreToolUse", "tool_name": "Write"}
    for value in (nested(MAX_DEPTH), b'"%b"' % (b"x" * MAX_BODY_BYTES)):
        assert endpoint.post(hook(value, **call)) == 200
        assert json.loads(endpoint.said)["hookSpecificOutput"]["permissionDecision"] == "deny"


@pytest.mark.parametrize("endpoint", ["unapproved"], indirect=True)
def test_no_number_of_open_connections_gets_a_call_around_approval(endpoint):
    call = hook(hook_event_name="PreToolUse", tool_name="Write")
    with ExitStack() as stack:
        for _ in range(MAX_AT_ONCE["hooks"]):
            stack.enter_context(endpoint.begin(10))
        address = endpoint.address.split(":")
        silent = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(500)]
        assert silent[0].recv(1) == b""
        assert endpoint.post(call) == 200
        assert json.loads(endpoint.said)["hookSpecificOutput"]["permissionDecision"] == "deny"
    reading = hook(hook_event_name="PreToolUse", tool_name="Read", tool_input={})
    eventually(lambda: (endpoint.post(reading), endpoint.said), equals=(200, ""))


@pytest.mark.parametrize("endpoint", ["unapproved"], indirect=True)
def test_the_middle_of_a_long_command_counts_for_approval(endpoint):
    def answer(command):
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
        assert endpoint.post(hook(**call, tool_input={"command": command})) == 200
        return endpoint.said

    assert answer("echo 'a' 'a'") == ""
    assert '"deny"' in answer("echo '{0}'; touch x; echo '{0}'".format("a" * 1_000_000))


@pytest.mark.parametrize("endpoint", ["sidecar"], indirect=True)
@pytest.mark.extended
def test_a_full_spool_refuses_until_the_server_has_stored_all_of_it(shepherd, endpoint):
    large = hook(b'"%b"' % (b"x" * (MAX_BODY_BYTES - 100)))
    fitting = MAX_SPOOL_BYTES // MAX_BODY_BYTES
    shepherd.server.send_signal(signal.SIGSTOP)
    try:
        assert [endpoint.post(large) for _ in range(fitting + 1)] == [200] * fitting + [429]
    finally:
        shepherd.server.send_signal(signal.SIGCONT)
    assert "spool is full" in endpoint.said

    eventually(lambda: len(shepherd.events(endpoint.session)), equals=fitting, timeout_s=150)
    eventually(lambda: endpoint.post(large), equals=200)


def test_large_output_keeps_its_ends_and_says_how_much_is_missing(shepherd, endpoint):
    text = 'é "quoted" \\ 🐑\n' * 200_000
    written = {"content": "z" * 500_000}
    output = [{"text": f"first {endpoint.session['token']}{text}last"}]
    assert endpoint.post(hook(tool_input=written, tool_response=output)) < 300

    eventually(lambda: shepherd.events(endpoint.session))
    kept = shepherd.client.event(endpoint.session["id"], 1)["payload"]
    start, missing, end = re.split(
        r"\n\[about (.*) characters trimmed]\n", kept["tool_response"][0]["text"]
    )
    assert kept["tool_input"] == written
    assert f"first [token]{text}".startswith(start)
    assert f"{text}last".endswith(end)
    assert len(start + end) + int(missing.replace(",", "")) == pytest.approx(len(text), rel=0.01)


def test_requests_are_answered_in_order_however_they_are_cut(shepherd, endpoint):
    bodies = [hook(b"1"), b"{}", hook(b"2")]
    sent = b"".join(endpoint.head(len(body)) + body for body in bodies)
    first = len(endpoint.head(len(bodies[0])))
    cuts = (0, 10, first - 1, first, first + 3, first + len(bodies[0]), len(sent) - 1)
    for cut in cuts:
        with socket.create_connection(endpoint.address.split(":"), timeout=60) as opened:
            opened.sendall(sent[:cut])
            assert endpoint.post(b"{}") == 400  # By now, that much has been read.
            opened.sendall(sent[cut:])
            heard = b""
            while heard.count(b"\r\n\r\n") < len(bodies):
                heard += opened.recv(4_096)
        assert [answer[:1] for answer in heard.split(b"HTTP/1.1 ")[1:]] == [b"2", b"4", b"2"]

    stored = lambda: [event["payload"]["x"] for event in shepherd.events(endpoint.session)]  # noqa: E731
    eventually(stored, equals=[1, 2] * len(cuts))


def test_a_kept_connection_is_refused_once_its_token_has_ended(shepherd):
    endpoint = Endpoint(
        shepherd.home.address().ingress_url, shepherd.client.create_external_session()
    )
    with closing(endpoint.connection):
        assert endpoint.post(hook()) == 202
        shepherd.client.archive(endpoint.session["id"])
        assert endpoint.post(hook()) == 401


def test_a_link_cannot_starve_other_agents_or_its_own_sidecar(shepherd):
    flooder, other = (shepherd.client.create_external_session() for _ in range(2))
    url = f"ws{shepherd.home.address().ingress_url[4:]}/api/sessions/{flooder['id']}/link"
    link = partial(connect, url, additional_headers={"Authorization": f"Bearer {flooder['token']}"})
    backlog = 200_000
    records = (Record(seq, 1, Kind.HOOK, hook()).encode() for seq in range(1, backlog + 1))

    with link() as silent, link(), link(), link() as sidecar:
        with pytest.raises(ConnectionClosed):
            silent.recv(20)
        sidecar.send(msgspec.json.encode(Hello(LINK_VERSION, run=1, holds=[])).decode())
        sidecar.send(b"".join(records))
        eventually(lambda: shepherd.client.call("GET", f"/api/sessions/{flooder['id']}/hooks"))
        shepherd.post_hook(other, "UserPromptSubmit")

        assert shepherd.status(other) == "running/working"
        assert (
            shepherd.client.call("GET", f"/api/sessions/{flooder['id']}/hooks")[-1]["seq"] < backlog
        )
        shepherd.crash()
