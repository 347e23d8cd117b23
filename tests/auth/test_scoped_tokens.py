"""Scoped tokens. The first two tests are generated from the route table."""

import json
import re
import time

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from shepherd import Client
from shepherd.client import ApiError
from shepherd.server.app import create_app
from tests.harness import files_holding

SCOPES = ("read", "submit", "full")
OPEN = {"GET /api/health", "POST /api/sign-in"}
SUBMITS = {
    "POST /api/sessions", "POST /api/backlog", "POST /api/backlog/checklist", "POST S/reply",
    "POST S/images",
}  # fmt: skip
READS_FOR_FULL = {
    "GET /api/tokens", "GET /api/devices", "GET /api/push/key", "GET S/previews",
    "GET /api/requests/{id}/file", "GET /api/repos/conversations", "GET /api/repos/setup",
    "GET /api/repos/remote-branches", "GET /api/repos/pulls",
}  # fmt: skip


def routes():
    found = [
        f"{method} {route.path}"
        for route in create_app().routes
        for method in sorted(getattr(route, "methods", None) or ["WS"])
        if method != "HEAD"
    ]
    # The middleware serves these two itself.
    found += ["POST /api/sessions/{id}/hooks", "WS /api/sessions/{id}/link"]
    return [route.replace("/api/sessions/{id}", "S") for route in found if route not in OPEN]


def least_scope(route):
    reads = route == "WS /events" or (route.startswith("GET") and route not in READS_FOR_FULL)
    return "read" if reads else "submit" if route in SUBMITS else "full"


def socket(shepherd, token, path):
    url, signed = shepherd.client.url.replace("http", "ws"), {"Authorization": f"Bearer {token}"}
    return connect(url + path, additional_headers=signed, proxy=None)


@pytest.fixture
def ask(shepherd):
    """Return a function that calls a route, and gives the status and the body."""

    def call(token, route, key="none", **more):
        method, path = re.sub(r"\bS\b", "/api/sessions/{id}", route).split()
        path = re.sub(r"\{\w+}", "1", path.replace("{id}", key))
        if method != "WS":
            signed = {"Authorization": f"Bearer {token}"}
            response = http.request(method, path, headers=signed, **more)
            return response.status_code, response.text
        try:
            with socket(shepherd, token, path):
                return 101, ""
        except InvalidStatus as refusal:
            return refusal.response.status_code, bytes(refusal.response.body).decode()

    with httpx.Client(base_url=shepherd.client.url, trust_env=False, timeout=60) as http:
        yield call


def is_out_of_scope(answer):
    return answer[0] == 403 and json.loads(answer[1])["error"] == "insufficient_scope"


def test_every_route_and_socket_with_every_scope(shepherd, ask):
    tokens = {scope: shepherd.client.create_token(scope, scope)["token"] for scope in SCOPES}
    assert len(routes()) > 140
    assert {*routes()} >= SUBMITS | READS_FOR_FULL

    for scope, token in tokens.items():
        answers = {route: ask(token, route) for route in routes()}
        expected = [r for r in routes() if SCOPES.index(least_scope(r)) > SCOPES.index(scope)]
        assert [route for route in answers if is_out_of_scope(answers[route])] == expected
        assert {route for route in answers if answers[route][0] == 401} <= {
            "POST /api/sign-in/bind"
        }
        assert shepherd.http("GET", "/api/sessions", token=token, ingress=True).status_code == 404
    assert files_holding(shepherd.home.path, tokens["full"]) == []


def test_no_route_or_socket_tells_a_token_of_another_repo(shepherd, ask):
    client, other = shepherd.client, shepherd.make_repo("hidden", {"README.md": "Hi\n"})
    client.pause_backlog()
    made = {}
    for name, repo in (("own", shepherd.repo), ("hidden", other)):
        session = client.create_external_session(name, repo_path=repo)
        shepherd.post_hook(session, "UserPromptSubmit", prompt=f"A {name} prompt")
        shepherd.post_hook(session, "PermissionRequest", tool_name="Bash", tool_input={"x": name})
        made[name] = {
            "sessions": session["id"],
            "requests": shepherd.request_of(session)["id"],
            "backlog": client.add_task(repo, f"A {name} task")["id"],
            "rules": client.add_rule("allow", f"Bash({name})", repo_path=repo)["id"],
            "schedules": client.add_schedule(repo, f"A {name} run", "0 0 1 1 *")["id"],
        }
    own, hidden = made.values()
    token = client.create_token("one repo", "full", repo_paths=[shepherd.repo])["token"]
    names_it = {"params": {"repo": other, "q": "prompt"}, "json": {"repoPath": str(other)}}

    seen = ""
    for route in routes():
        key = hidden.get(re.sub(r"\w+ /api/(\w+).*", r"\1", route), hidden["sessions"])
        answer = ask(token, route, key, **names_it)
        is_a_list = route.startswith(("GET /", "WS /events")) and "{id}" not in route
        assert is_out_of_scope(answer) or (is_a_list and answer[0] in (101, 200)), route
        seen += answer[1]
    last = client.call("GET", "/api/stream")["seq"]
    with socket(shepherd, token, "/events?after=0") as stream:
        client.add_task(shepherd.repo, "The end")
        while json.loads(frame := stream.recv(30))["seq"] <= last:
            seen += frame

    assert [word for word in ("hidden", *hidden.values()) if word in seen] == []
    assert [word for word in ("A own prompt", *own.values()) if word not in seen] == []
    task = {"repoPath": str(shepherd.repo), "prompt": "Go"}
    assert ask(token, "POST /api/backlog", json=task)[0] == 201
    for route, key, body in (
        ("POST /api/backlog", "", task | {"after": [hidden["backlog"]]}),
        ("POST /api/backlog", "", task | {"repo_path": str(other)}),
        ("PATCH /api/schedules/{id}", own["schedules"], {"repoPath": str(other)}),
        ("POST /api/rules", "", {"decision": "allow", "pattern": "Bash"}),
        ("POST /api/requests/{id}/answer", own["requests"], {"always": "everywhere"}),
        ("POST /api/tokens", "", {"name": "more", "scope": "full", **task}),
    ):
        assert is_out_of_scope(ask(token, route, key, json=body)), route


def test_a_submit_token_starts_nothing_looser_than_the_repos_default(shepherd):
    client, repo = shepherd.client, shepherd.repo
    shepherd.git(repo, "branch", "old")
    (repo / ".shepherd.toml").write_text('sandbox_profile = "standard"\n')
    shepherd.git(repo, "add", ".")
    shepherd.git(repo, "commit", "-m", "Use a sandbox")
    client.pause_backlog()
    token = shepherd.cli("tokens", "create", "ci", "--scope", "submit").strip()
    script, loose = Client(client.url, token), shepherd.start(sandbox_profile="trusted")

    for fields in (
        {"sandboxProfile": "trusted"},
        {"permissionMode": "bypassPermissions"},
        {"sandboxProfile": "autonomous", "allowedHosts": ["example.com"]},
        {"agentArgs": ["--add-dir", "/"]},
        {"autoLand": True},
        {"withChanges": True},
        {"prompt": "/add-dir /"},
    ):
        for route in ("/api/sessions", "/api/backlog"):
            with pytest.raises(ApiError, match="insufficient_scope: Only a token"):
                script.call("POST", route, {"repoPath": str(repo), "prompt": "Go", **fields})
    with pytest.raises(ApiError, match="may do more than its repo's default"):
        script.send(loose["id"], "Go on")

    task = script.add_task(repo, "See @/etc/hosts", baseBranch="old", env={"LD_PRELOAD": "x"})
    assert (task["sandboxProfile"], task["ignoredFields"]) == ("standard", ["env"])
    assert client.task(task["id"])["prompt"] == r"See \@/etc/hosts"
    shepherd.cli("new", "--name", "by-script", env={"SHEPHERD_TOKEN": token})
    shepherd.cli("send", "by-script", "Hello", env={"SHEPHERD_TOKEN": token})
    said = shepherd.cli("archive", "by-script", env={"SHEPHERD_TOKEN": token}, code=1)
    assert "needs a token with the scope `full`, and ci has `submit`" in said


def test_a_token_ends_on_sockets_too_and_never_becomes_the_operators(shepherd, ask):
    revoked = shepherd.client.create_token("widget", "read")["token"]
    with socket(shepherd, revoked, "/events") as stream:
        shepherd.cli("tokens", "revoke", "widget")
        with pytest.raises(ConnectionClosed):
            stream.recv(30)
    assert ask(revoked, "GET /api/sessions")[0] == 401

    lasting = shepherd.client.create_token("day", "full", expires_at=2**50)["token"]
    assert is_out_of_scope(ask(lasting, "POST /api/sign-in/links"))
    soon = int(time.time() * 1000) + 3_000
    brief = shepherd.client.create_token("brief", "read", expires_at=soon)["token"]
    with pytest.raises((ConnectionClosed, InvalidStatus)), socket(shepherd, brief, "/events") as s:
        s.recv(30)
    assert "has expired" in shepherd.cli("ls", env={"SHEPHERD_TOKEN": brief}, code=1)

    reader = shepherd.client.create_token("reader", "read")["token"]
    shepherd.cli("stop")
    shepherd.cli("ls", env={"SHEPHERD_TOKEN": reader})  # This starts the server.
    assert shepherd.http("POST", "/api/halt", token=reader).status_code == 403
    assert shepherd.http("POST", "/api/halt").status_code == 200
    shepherd.cli("stop")
