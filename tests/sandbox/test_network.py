"""An autonomous agent's allowlist, against servers on loopback addresses."""

import json
import shutil
import socket
import sys
from pathlib import Path

import pytest

from shepherd.sidecar.connections import MAX_AT_ONCE
from tests.harness import PYTHON, eventually

FETCH = """
import http.client, os, sys, urllib.parse
proxy, (how, authority) = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]).netloc, sys.argv[1:]
connection = http.client.HTTPConnection(authority if how == "direct" else proxy)
if how == "tunnel":
    connection.set_tunnel(authority)
try:
    connection.request("GET", f"http://{authority}/canary" if how == "plain" else "/canary")
    response = connection.getresponse()
    print(response.read().decode() if response.status == 200 else response.status)
except OSError as error:
    print("403" if "403" in str(error) else "unreachable")
"""
HOG = """
import os, socket, sys, time, urllib.parse
proxy, held = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]), []
for _ in range(int(sys.argv[2])):
    held.append(socket.create_connection((proxy.hostname, proxy.port)))
    held[-1].sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n".encode())
    print(held[-1].recv(12).split()[1].decode(), flush=True)
if os.fork() == 0:
    os.setsid()
    time.sleep(600)
"""


def fetch(shepherd, session, authority, ways=("plain", "tunnel")):
    Path(session["worktreePath"], "fetch.py").write_text(FETCH)
    return shepherd.run_in(
        session, "; ".join(f"{PYTHON} fetch.py {w} {authority}" for w in ways)
    ).split()


def connections(shepherd, session):
    return [event["summary"] for event in shepherd.events(session, "Connection")]


def test_a_refused_host_needs_you_and_one_answer_allows_it(shepherd, website):
    site, other = website("127.0.0.2"), website("127.0.0.2")
    session = shepherd.start_in("autonomous", name="boxed")
    assert fetch(shepherd, session, site.authority) == ["403", "403"]

    (request,) = shepherd.requests_of(session)
    assert (request["kind"], request["input"]) == (
        "host",
        {"host": "127.0.0.2", "port": site.server_port},
    )
    assert "[needs you]" in shepherd.cli("ls")
    assert site.hits == []
    agent = shepherd.processes(session).child_pid
    shepherd.crash()
    shepherd.serve()
    assert "Allowed: Reach 127.0.0.2" in shepherd.cli("answer", "boxed", "allow")

    assert fetch(shepherd, session, site.authority) == ["canary", "canary"]
    assert shepherd.processes(session).child_pid == agent
    assert connections(shepherd, session) == [
        f"{site.authority} {result}" for result in ("refused", "refused", "allowed", "allowed")
    ]

    assert fetch(shepherd, session, other.authority, ["plain"]) == ["403"]
    shepherd.client.answer(shepherd.request_of(session)["id"], "deny")
    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])
    assert fetch(shepherd, session, other.authority, ["plain"]) == ["403"]
    assert fetch(shepherd, session, site.authority, ["plain"]) == ["canary"]
    assert (shepherd.requests_of(session), other.hits) == ([], [])


@pytest.mark.extended
def test_a_program_that_retries_does_not_fill_the_timeline(shepherd, website):
    site, other = website("127.0.0.2"), website("127.0.0.2")
    session = shepherd.start_in("autonomous")

    assert fetch(shepherd, session, site.authority, ["plain"] * 12) == ["403"] * 12
    fetch(shepherd, session, other.authority, ["plain"])

    eventually(lambda: connections(shepherd, session)[-1], equals=f"{other.authority} refused")
    # The tries may fall into two minutes.
    assert 5 <= connections(shepherd, session).count(f"{site.authority} refused") <= 10


@pytest.mark.extended
def test_a_service_and_a_command_ask_about_hosts_and_follow_the_answer(shepherd, yard, website):
    site, other = website("127.0.0.2"), website("127.0.0.2")
    yard.commit({"fetch.py": FETCH})
    yard.configure(run=f"while sleep 0.3; do {PYTHON} fetch.py plain {site.authority}; done")
    session = shepherd.reaches(shepherd.start_in("autonomous", name="boxed"), "idle/ready")
    client = shepherd.client

    assert client.exec("boxed", f"{PYTHON} fetch.py tunnel {other.authority}")["output"] == "403\n"
    [request] = shepherd.requests_of(session)
    assert request["input"] == {"host": "127.0.0.2", "port": other.server_port}
    client.answer(request["id"], "deny")

    shepherd.tmux("kill-session", "-t", f"={session['id']}:")
    shepherd.reaches(session, "done/lost")
    client.start_service("boxed")
    request = shepherd.request_of(session)
    assert (request["input"]["port"], site.hits) == (site.server_port, [])
    client.answer(request["id"], "allow")
    eventually(lambda: "canary" in client.service_log("boxed"))
    assert connections(shepherd, session).count(f"{other.authority} refused") == 1
    client.archive(session["id"])


def test_a_name_of_a_private_address_is_refused_until_that_address_is_listed(shepherd, website):
    site, database = website(), website()
    name = f"localhost:{site.server_port}"
    session = shepherd.start_in("autonomous", allowed_hosts=[name, database.authority])

    assert fetch(shepherd, session, name) == ["403", "403"]
    request = shepherd.request_of(session)
    assert request["input"] == {"host": "127.0.0.1", "port": site.server_port, "via": "localhost"}
    shepherd.client.answer(request["id"], "allow")

    assert fetch(shepherd, session, name) == ["canary", "canary"]
    assert fetch(shepherd, session, database.authority, ["direct"]) == ["canary"]


@pytest.mark.extended
def test_past_its_connections_to_the_web_an_agent_is_refused_and_otherwise_works_on(shepherd):
    most = MAX_AT_ONCE["connections to the web"]
    with socket.create_server(("127.0.0.2", 0), backlog=2 * most) as silent:
        authority = f"127.0.0.2:{silent.getsockname()[1]}"
        session = shepherd.start_in("autonomous", allowed_hosts=[authority])
        Path(session["worktreePath"], "hog.py").write_text(HOG)

        # The command's hook and the next model call come while the connections are still open.
        printed = shepherd.run_in(session, f"{PYTHON} hog.py {authority} {most + 1}")

    assert printed.split() == ["200"] * most + ["429"]
    assert len(shepherd.events(session, "PostToolUse")) == 1


@pytest.mark.extended
def test_git_pip_and_npm_use_the_proxy_as_they_are(stage, website, tmp_path):
    site = website("127.0.0.2")
    stage.git(tmp_path, "clone", "--quiet", "--bare", str(stage.repo), "repo.git")
    stage.git(tmp_path / "repo.git", "update-server-info")
    (tmp_path / "simple/plum").mkdir(parents=True)
    (tmp_path / "simple/plum/index.html").write_text(
        '<a href="/plum-1.2.tar.gz">plum-1.2.tar.gz</a>'
    )
    versions = {"3.4.5": {"name": "plum", "version": "3.4.5"}}
    (tmp_path / "plum").write_text(
        json.dumps({"name": "plum", "dist-tags": {"latest": "3.4.5"}, "versions": versions})
    )
    tools = f"{Path(sys.executable).parent}:{Path(shutil.which('npm')).parent}:{stage.env['PATH']}"
    shepherd = stage.serve(
        PATH=tools, SHEPHERD_SANDBOX_EXTRA_HOSTS=f"example.com, {site.authority}"
    )
    session, url = shepherd.start_in("autonomous"), f"http://{site.authority}"

    printed = shepherd.run_in(
        session,
        f"git clone -q {url}/repo.git /tmp/copy && cat /tmp/copy/README.md; "
        f"PIP_CONFIG_FILE=/dev/null python -m pip index versions plum -i {url}/simple "
        "--trusted-host 127.0.0.2 --disable-pip-version-check; "
        f"npm view plum version --registry {url} --no-update-notifier",
    )

    assert all(words in printed for words in ("Hello", "plum (1.2)", "3.4.5")), printed
    assert set(connections(shepherd, session)) == {f"{site.authority} allowed"}


def test_a_repos_hosts_are_allowed_only_with_consent(shepherd, website):
    site = website("127.0.0.2")
    config = f'sandbox_profile = "autonomous"\nallowed_hosts = ["{site.authority}"]\n'
    repo = shepherd.trusted_repo("needy", {".shepherd.toml": config, ".gitignore": "*.log"})

    for decision, result in (("deny", "403"), ("allow", "canary")):
        session = shepherd.start_in(None, repo=repo)
        assert site.authority in shepherd.request_of(session)["input"]["text"]
        shepherd.client.answer(shepherd.request_of(session)["id"], decision)
        assert fetch(shepherd, session, site.authority, ["plain"]) == [result]
    eventually(lambda: len(site.hits), equals=1)
