"""Tokens, cookies, `Host` and `Origin`."""

import json
import socket
import stat
from unittest.mock import ANY

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from shepherd.server.app import create_app

HOOK = {"session_id": "c"}


def open_socket(shepherd, path, headers, host=None):
    url = httpx.URL(shepherd.client.url)
    plain = socket.create_connection((url.host, url.port))
    return connect(
        f"ws://{host or url.netloc.decode()}{path}", sock=plain, additional_headers=headers
    )


def socket_status(shepherd, path, headers, host=None):
    try:
        with open_socket(shepherd, path, headers, host):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def sign_in(shepherd, **headers):
    code = shepherd.client.sign_in_link()["code"]
    response = shepherd.http(
        "POST", "/api/sign-in", token=None, json={"code": code}, headers=headers
    )
    return code, response.headers["set-cookie"]


def test_every_route_but_health_and_sign_in_needs_the_operators_token(shepherd):
    session, other = (shepherd.client.create_external_session() for _ in range(2))
    routes = [
        (method.upper(), path.replace("{id}", session["id"]))
        for path, methods in create_app().openapi()["paths"].items()
        for method in methods
        if path not in ("/api/health", "/api/sign-in")
    ]
    assert len(routes) > 20
    with httpx.Client(base_url=shepherd.client.url, trust_env=False) as http:
        for token in (None, "", " wrong", f" {other['token']}"):
            headers = {} if token is None else {"Authorization": f"Bearer{token}"}
            for method, path in [*routes, ("GET", "/api/openapi.json")]:
                response = http.request(method, path, headers=headers)
                assert (response.status_code, response.json()["error"]) == (401, "unauthorized")
            for path in ("/events", f"/pty/{session['id']}"):
                assert socket_status(shepherd, path, headers) == 401
        own = {"Authorization": f"Bearer {session['token']}"}
        opened = [(m, p) for m, p in routes if http.request(m, p, headers=own).status_code != 401]
        assert sorted(f"{method} {path.split(session['id'])[1]}" for method, path in opened) == [
            "GET /queue", "POST /hooks", "POST /mcp", "POST /queue/steps/{stepId}", "PUT /queue",
        ]  # fmt: skip
        assert http.get("/api/health").json() == {"ok": True, "version": ANY}
    assert stat.S_IMODE(shepherd.home.token_file.stat().st_mode) == 0o600


def test_the_ingress_takes_only_a_sessions_own_token_on_its_own_routes(shepherd):
    mine, other = (shepherd.client.create_external_session() for _ in range(2))
    path = f"/api/sessions/{mine['id']}/hooks"

    def post(token, ingress=True):
        return shepherd.http("POST", path, token=token, ingress=ingress, json=HOOK).status_code

    assert (post(mine["token"]), post(mine["token"], ingress=False)) == (202, 202)
    assert [post(t) for t in (None, "", other["token"], shepherd.home.stored_token())] == [401] * 4
    assert post(other["token"], ingress=False) == 401
    for route in (path, "/api/sessions", "/api/health", "/"):
        assert shepherd.http("GET", route, token=mine["token"], ingress=True).status_code == 404

    shepherd.client.archive(mine["id"])
    assert post(mine["token"]) == 401


@pytest.mark.parametrize("flags", [(), ("--no-auth",)])
def test_foreign_hosts_and_origins_are_refused(stage, flags):
    shepherd = stage.serve(*flags)
    session, signed = shepherd.client.create_external_session(), shepherd.client.headers
    sockets = ("/events", f"/pty/{session['id']}")

    for origin in ("https://example.com", "http://127.0.0.1:1", "http://localhost", "null"):
        assert shepherd.http("POST", "/api/halt", headers={"Origin": origin}).status_code == 403
        for path in sockets:
            assert socket_status(shepherd, path, signed | {"Origin": origin}) == 403
    for ingress in (False, True):
        refusal = shepherd.http(
            "GET", "/api/health", ingress=ingress, headers={"Host": "my.tunnel"}
        )
        assert refusal.status_code == 403
        assert "SHEPHERD_ALLOWED_HOSTS" in refusal.json()["error"]
    assert [socket_status(shepherd, path, signed, "my.tunnel") for path in sockets] == [403, 403]
    assert shepherd.http("POST", "/api/halt", headers={"Origin": shepherd.client.url}).is_success


def test_an_allowed_tunnel_works_whether_or_not_it_keeps_the_host(stage):
    shepherd = stage.serve(SHEPHERD_ALLOWED_HOSTS="other.example, My.Tunnel")
    through = shepherd.client.headers | {"Origin": "https://my.tunnel"}

    for host in ({"Host": "my.tunnel"}, {}):
        assert shepherd.http("POST", "/api/halt", headers=through | host).is_success
        assert socket_status(shepherd, "/events", through, host.get("Host")) == 101
    assert socket_status(shepherd, "/events", through | {"Origin": "https://my.tunnel:8443"}) == 403


def test_with_no_auth_hooks_work_without_any_token(stage):
    shepherd = stage.serve("--no-auth")
    session = shepherd.start(prompt="Say hello.")

    assert shepherd.reaches(session, "done/finished")["statusSource"] == "hook"
    agent = psutil.Process(shepherd.processes(session).child_pid)
    assert "SHEPHERD_TOKEN" not in " ".join([*agent.cmdline(), *agent.environ()])
    path = f"/api/sessions/{session['id']}/hooks"
    assert shepherd.http("POST", path, token=None, ingress=True, json=HOOK).status_code == 202
    assert shepherd.http("GET", "/api/sessions", token=None).is_success


def test_a_sidecar_takes_hooks_only_with_its_sessions_token(shepherd):
    session = shepherd.start()
    shepherd.reaches(session, "idle/ready")
    argv = psutil.Process(shepherd.processes(session).child_pid).cmdline()
    url = json.loads(argv[argv.index("--settings") + 1])["hooks"]["Stop"][0]["hooks"][0]["url"]

    assert httpx.post(url, json=HOOK, trust_env=False).status_code == 401


def test_a_link_signs_in_one_device_once(shepherd):
    agent = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Version/18.0 Safari/604.1"
    code, set_cookie = sign_in(shepherd, **{"User-Agent": agent})
    assert {"HttpOnly", "SameSite=strict"} <= set(set_cookie.split("; "))
    cookie = {"Cookie": set_cookie.split(";")[0]}
    assert shepherd.http("POST", "/api/sign-in", token=None, json={"code": code}).status_code == 401

    shepherd.crash()
    shepherd.serve()

    (device,) = shepherd.http("GET", "/api/devices", token=None, headers=cookie).json()
    assert (device["name"], device["current"]) == ("Safari on iPhone", True)
    queue = f"/api/sessions/{shepherd.client.create_external_session()['id']}/queue"
    for ingress, status in ((False, 200), (True, 401)):
        asked = shepherd.http("GET", queue, token=None, ingress=ingress, headers=cookie)
        assert asked.status_code == status
    from_another_port = cookie | {"Sec-Fetch-Site": "same-site"}
    assert (
        shepherd.http("GET", "/api/devices", token=None, headers=from_another_port).status_code
        == 401
    )


def test_revoking_a_device_closes_its_sockets(shepherd):
    cookie = {"Cookie": sign_in(shepherd)[1].split(";")[0]}
    with open_socket(shepherd, "/events", cookie) as events:
        (device,) = json.loads(shepherd.cli("devices", "--json"))

        shepherd.cli("devices", "--revoke", device["id"][:6])

        with pytest.raises(ConnectionClosed, match="4401"):
            events.recv(30)
    assert shepherd.http("GET", "/api/sessions", token=None, headers=cookie).status_code == 401


def test_a_public_url_is_allowed_paired_with_and_gets_a_secure_cookie(stage):
    shepherd = stage.serve(SHEPHERD_PUBLIC_URL="https://desk.example/")
    assert "/#code=" in (stage.folder / "server.out").read_text()
    assert shepherd.cli("open", "--print").startswith(f"{shepherd.client.url}/#code=")

    shown = shepherd.cli("pair")

    assert "https://desk.example/#code=" in shown
    assert "▄" in shown
    assert "Secure" in sign_in(shepherd, Origin="https://desk.example", Host="desk.example")[1]
