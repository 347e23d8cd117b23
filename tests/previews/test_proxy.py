"""Previews, as a browser's requests reach them."""

import json
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from tests.harness import PYTHON, eventually, spare_port

# It answers with the request, and echoes the bytes that follow an upgrade.
APP = r"""
import base64, hashlib, json, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if key := self.headers["Sec-WebSocket-Key"]:
            digest = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
            self.send_response(101)
            self.send_header("Upgrade", "websocket")
            self.send_header("Connection", "Upgrade")
            self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
            self.end_headers()
            while head := self.rfile.read(6):
                masked = self.rfile.read(head[1] & 127)
                data = bytes(b ^ head[2 + n % 4] for n, b in enumerate(masked))
                self.wfile.write(bytes([head[0], len(data)]) + data)
            return
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.dumps({"name": sys.argv[2], "headers": headers, "body": sent}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Location", f"http://localhost:{sys.argv[1]}/next")
        self.send_header("Set-Cookie", "shepherd_anything=forged")
        self.send_header("Set-Cookie", "app=kept")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def serving(name, port="$SHEPHERD_WORKSPACE_PORT"):
    return bash(f"nohup {PYTHON} app.py {port} {name} > /dev/null 2>&1 & echo $! > pid.log")


def on_loopback(url):
    """Python may not resolve `*.localhost` as browsers do."""
    return re.sub(r"//\w+\.localhost:", "//127.0.0.1:", url)


@contextmanager
def signed_in(url):
    """Yield a browser that has opened the link."""
    base = f"http://{urlsplit(on_loopback(url)).netloc}"
    with httpx.Client(base_url=base, trust_env=False, timeout=60) as browser:
        assert browser.get(on_loopback(url)).status_code == 303
        browser.origin = f"http://{urlsplit(url).netloc}"
        yield browser


def socket_of(browser, origin=None):
    cookies = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    url, origin = f"ws://{browser.base_url.netloc.decode()}/hot", origin or browser.origin
    return connect(url, origin=origin, additional_headers={"Cookie": cookies}, proxy=None)


def assert_the_preview_works(shepherd, session, name):
    [port] = eventually(lambda: shepherd.fresh(session)["listening"])
    [preview] = shepherd.client.previews(session["id"])
    assert preview["port"] == port
    with signed_in(preview["url"]) as browser, socket_of(browser) as socket:
        large = "x" * 3_000_000
        for _ in range(2):
            answer = browser.post("/", content=large).json()
            assert (answer["name"], answer["body"] == large) == (name, True)
        socket.send("ping")
        assert socket.recv(60) == "ping"


@pytest.fixture
def app(shepherd, yard):
    shepherd.allow_all_commands()
    yard.commit({"app.py": APP})
    yield
    for session in shepherd.client.sessions():  # This ends the servers that they have detached.
        shepherd.client.archive(session["id"])


@pytest.mark.usefixtures("app")
def test_each_preview_reaches_its_own_agents_server_even_on_the_same_port(shepherd):
    port = spare_port()
    sessions = {
        name: shepherd.start_in(profile, serving(name, port))
        for name, profile in (("one", "autonomous"), ("two", "autonomous"), ("three", "trusted"))
    }
    for name, session in sessions.items():
        assert_the_preview_works(shepherd, session, name)


@pytest.mark.usefixtures("app")
def test_a_preview_admits_only_its_own_visitors_and_gets_no_credential(shepherd):
    first, second = (shepherd.start_in("autonomous", serving(name)) for name in ("one", "two"))
    for session in (first, second):
        eventually(lambda session=session: shepherd.fresh(session)["listening"])
    [link], [other_link] = (shepherd.client.previews(s["id"]) for s in (first, second))
    origin, other_origin = (each["url"].partition("/.shepherd")[0] for each in (link, other_link))

    with (
        signed_in(link["url"]) as browser,
        signed_in(other_link["url"]) as other,
        httpx.Client(trust_env=False) as stranger,
    ):
        address = browser.base_url
        assert stranger.get(address).status_code == 401
        assert stranger.get(on_loopback(link["url"])).status_code == 401
        [(name, _)], [(_, others)] = browser.cookies.items(), other.cookies.items()
        assert stranger.get(address, headers={"Cookie": f"{name}={others}"}).status_code == 401
        for headers in (
            {"Origin": other_origin},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"},
            {"Service-Worker": "script"},
        ):
            assert browser.get("/", headers=headers).status_code == 403
        with pytest.raises(InvalidStatus):
            socket_of(browser, other_origin)

        browser.cookies.update({"shepherd_dashboard": "secret", "mine": "1"})
        response = browser.get("/", headers={"Origin": origin, "Shepherd-Device-Key": "secret"})
        seen = response.json()["headers"]
        assert "shepherd" not in json.dumps(seen)
        assert (seen["cookie"], seen["origin"]) == ("mine=1", f"http://{seen['host']}")
        assert seen["host"] == f"localhost:{first['port']}"
        assert response.headers.get_list("set-cookie") == ["app=kept"]
        assert response.headers["location"] == f"{origin}/next"
        assert "access-control-allow-origin" not in response.headers
        assert "default-src 'self'" in response.headers["content-security-policy"]

        shepherd.run_in(first, "kill $(cat pid.log)")
        eventually(lambda: browser.get("/").status_code, equals=502)
        with socket_of(other) as socket, pytest.raises(ConnectionClosed):  # noqa: PT012
            shepherd.client.archive(second["id"])
            socket.recv(60)


@pytest.mark.usefixtures("app")
def test_a_preview_ends_for_a_device_that_is_signed_out_and_keeps_to_the_given_ports(shepherd):
    own_port = spare_port()
    shepherd.crash()
    template = "http://localhost:{port}"
    shepherd.serve(SHEPHERD_PREVIEW_PORTS=f"{own_port}-{own_port}", SHEPHERD_PREVIEW_URL=template)
    first, second = (shepherd.start(serving(name)) for name in ("one", "two"))
    for session in (first, second):
        eventually(lambda session=session: shepherd.fresh(session)["listening"])

    with httpx.Client(base_url=shepherd.client.url, trust_env=False) as phone:
        phone.post("/api/sign-in", json={"code": shepherd.client.sign_in_link()["code"]})
        [link] = phone.get(f"/api/sessions/{first['id']}/previews").json()
    assert link["url"].startswith(f"http://localhost:{own_port}/")
    with pytest.raises(ApiError, match="SHEPHERD_PREVIEW_PORTS"):
        shepherd.client.previews(second["id"])
    with signed_in(link["url"]) as browser:
        assert browser.get("/").json()["name"] == "one"
        [device] = shepherd.client.devices()
        shepherd.client.call("DELETE", f"/api/devices/{device['id']}")
        assert browser.get("/").status_code == 401
