"""Paging, conditional requests, rate limits and tokens, without a server of ours."""

import socket
import struct
import time
from email.utils import formatdate

import pytest

from shepherd.domain.forges import ForgeUnavailable
from shepherd.forges.clients import http, tokens
from shepherd.forges.clients.backoff import Backoff
from tests.forges.github_server import REPO, TOKEN, Answer
from tests.harness import eventually


@pytest.fixture
def no_tokens(monkeypatch, tmp_path):
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_lists_are_read_to_their_end_and_again_only_where_they_changed(github, connect, run):
    def read():
        github.calls.clear()
        return len(run(repo.comments(1))), [code for _, code in github.calls]

    repo = connect()
    for _ in range(200):
        github.add("issues/1/comments", "bo", body="Hm")
    assert read() == (200, [200, 200, 200])
    assert read() == (200, [304, 304, 304])
    github.add("issues/1/comments", None, body="From an account that is gone")
    assert read() == (201, [304, 304, 200])


def test_the_token_follows_a_moved_repo_but_never_leaves_the_host(github, connect, run):
    elsewhere = f"http://localhost:{github.server_port}"

    def redirect(call):
        if "/acme/old" in call.path:
            return Answer(301, b"", {"Location": github.url + REPO})
        if "/acme/gone" in call.path:
            return Answer(301, b"", {"Location": elsewhere + REPO})
        if call.path.endswith("/comments") and "page" not in call.query:
            link = f'<{elsewhere}{call.path}?page=2>; rel="next"'
            return Answer(200, [{"id": 1}], {"Link": link})
        return None

    github.before = redirect
    assert run(connect("acme/old").default_branch()) == "main"
    with pytest.raises(ForgeUnavailable, match="where the token does not go"):
        run(connect("acme/gone").default_branch())
    assert len(run(connect().comments(1))) == 1
    assert github.calls[-1][0].query == {"page": "2"}
    assert {call.headers["host"] for call, _ in github.calls} == {
        github.url.removeprefix("http://")
    }


def test_a_forge_that_resets_or_hangs_is_unavailable(github, connect, run, monkeypatch):
    def reset(connection, _):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    repo, github.process_request = connect(), reset
    for _ in range(200):  # The error depends on how far the connection had got.
        with pytest.raises(ForgeUnavailable, match="Could not reach"):
            run(repo.default_branch())

    held = []
    github.process_request = lambda connection, _: held.append(connection)
    monkeypatch.setattr(http, "_TIMEOUT_S", 0.1)
    with pytest.raises(ForgeUnavailable, match="did not answer within"):
        run(repo.default_branch())
    eventually(lambda: held)[0].close()


def test_a_refused_token_rests_until_gh_has_another(github, connect, run, no_tokens, tmp_path):
    def log_in(token):
        asked = f"auth token --hostname 127.0.0.1:{github.server_port}"
        (tmp_path / "gh").write_text(f'#!/bin/sh\n[ "$*" = "{asked}" ] && echo {token}\n')
        (tmp_path / "gh").chmod(0o755)

    repo = connect(token=None)
    with pytest.raises(ForgeUnavailable, match="no usable token"):
        run(repo.default_branch())
    log_in("expired")
    for _ in range(2):
        with pytest.raises(ForgeUnavailable, match="refuses the token"):
            run(repo.default_branch())
    assert len(github.calls) == 1
    log_in(TOKEN)
    assert run(repo.default_branch()) == "main"


def test_a_token_of_github_com_goes_to_no_other_host(run, no_tokens, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "public")
    assert run(tokens.for_github("https://github.com", None)) == "public"
    assert run(tokens.for_github("https://github.com", "chosen")) == "chosen"
    with pytest.raises(ForgeUnavailable, match="no usable token"):
        run(tokens.for_github("https://github.com.example.invalid", None))
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "own")
    assert run(tokens.for_github("https://git.example.invalid", None)) == "own"


THEN = 1_700_000_000  # The forge's clock is far from ours.
SPENT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(THEN + 900)}


@pytest.mark.parametrize(
    ("code", "headers", "body", "limited", "waits_s"),
    [
        (403, SPENT, b"", True, [900, 900]),
        (200, SPENT, b"", False, [900]),
        (403, SPENT | {"retry-after": "30"}, b"", True, [30]),
        (429, {"retry-after": formatdate(THEN + 45, usegmt=True)}, b"", True, [45]),
        (403, {}, b"You have exceeded a secondary rate limit", True, [60, 120, 240]),
        (429, {"retry-after": "nan"}, b"", True, [60]),
        (429, {"retry-after": "1e99"}, b"", True, [3_700]),
        (503, {"retry-after": "20"}, b"", False, [20]),
        (403, {"x-ratelimit-remaining": "9"}, b"Forbidden", False, [0]),
    ],
)
def test_a_rate_limit_is_waited_out(code, headers, body, limited, waits_s, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    backoff = Backoff()
    for wait_s in waits_s:
        assert (
            backoff.note(code, headers | {"date": formatdate(THEN, usegmt=True)}, body) == limited
        )
        assert backoff.not_before == wait_s
