"""A device's cookie and key: what each opens alone, and what ends with the device."""

import base64
import json
import os
import socket

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from websockets.exceptions import ConnectionClosed

from shepherd.server.app import create_app
from tests.auth.test_access import open_socket, socket_status
from tests.harness import eventually, files_holding
from tests.notifications.test_notifications import receiver  # noqa: F401


class Browser:
    """Keeps a cookie and a key, and sends them as the dashboard does."""

    def __init__(self, shepherd, cookie=None, key=None):
        self.shepherd, self.cookie, self.key = shepherd, cookie, key

    @property
    def headers(self):
        both = {"Cookie": self.cookie, "Shepherd-Device-Key": self.key}
        return {name: value for name, value in both.items() if value}

    @property
    def socket_headers(self):
        offered = {"Sec-WebSocket-Protocol": f"shepherd.key.{self.key}"} if self.key else {}
        return ({"Cookie": self.cookie} if self.cookie else {}) | offered

    def http(self, method, path, **more):
        return self.shepherd.http(method, path, token=None, headers=self.headers, **more)

    def sign_in(self, *, bind=True):
        body = {"code": self.shepherd.client.sign_in_link()["code"], "bind": bind}
        answer = self.http("POST", "/api/sign-in", json=body)
        self.cookie = answer.headers["set-cookie"].split(";")[0]
        self.key = answer.json().get("deviceKey", self.key)
        return self

    def bind(self):
        self.key = self.http("POST", "/api/sign-in/bind").json()["deviceKey"]
        return self

    def is_signed_in(self):
        return {200: True, 401: False}[self.http("GET", "/api/sessions").status_code]

    def make_link(self):
        return self.http("POST", "/api/sign-in/links").json()["code"]

    def stream(self):
        return open_socket(self.shepherd, "/events", self.socket_headers)

    def subscribe(self, endpoint):
        public = ec.generate_private_key(ec.SECP256R1()).public_key()
        point = public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": point, "auth": os.urandom(16)}
        keys = {name: base64.urlsafe_b64encode(raw).decode() for name, raw in keys.items()}
        body = {"endpoint": endpoint, "keys": keys}
        self.http("PUT", "/api/push/subscription", json=body).raise_for_status()


def link_works(shepherd, code):
    return Browser(shepherd).http("POST", "/api/sign-in", json={"code": code}).is_success


def assert_signed_out(stream):
    with pytest.raises(ConnectionClosed, match="4401"):
        stream.recv(30)


def test_a_bound_cookie_opens_nothing_without_its_key(stage):
    shepherd = stage.serve()
    session = shepherd.client.create_external_session()
    browser, other = Browser(shepherd).sign_in(), Browser(shepherd).sign_in()
    shepherd.crash()
    shepherd.serve()
    routes = [
        (method.upper(), path.replace("{id}", session["id"]))
        for path, methods in create_app().openapi()["paths"].items()
        for method in methods
        if path not in ("/api/health", "/api/sign-in")
    ]
    sockets = ("/events", f"/pty/{session['id']}", f"/api/sessions/{session['id']}/link")

    with httpx.Client(base_url=shepherd.client.url, trust_env=False) as http:
        for half in (
            Browser(shepherd, browser.cookie),
            Browser(shepherd, browser.cookie, other.key),
            Browser(shepherd, None, browser.key),
        ):
            for method, path in [*routes, ("GET", "/metrics"), ("GET", "/api/openapi.json")]:
                assert http.request(method, path, headers=half.headers).status_code == 401, path
            assert {socket_status(shepherd, path, half.socket_headers) for path in sockets} == {401}
            guess = {"code": "no such code", "bind": True}
            assert half.http("POST", "/api/sign-in", json=guess).status_code == 401

    assert browser.is_signed_in()
    assert socket_status(shepherd, "/events", browser.socket_headers) == 101
    assert files_holding(shepherd.home.path, browser.key) == []


def test_binding_an_older_device_ends_what_its_cookie_alone_had_opened(shepherd):
    browser = Browser(shepherd).sign_in(bind=False)
    thief = Browser(shepherd, browser.cookie)
    code = thief.make_link()
    assert [device["bound"] for device in shepherd.client.devices()] == [False]

    with thief.stream() as stream:
        key = browser.bind().key
        assert_signed_out(stream)

    assert (browser.is_signed_in(), thief.is_signed_in()) == (True, False)
    assert not link_works(shepherd, code)
    assert browser.bind().key == key
    assert [device["bound"] for device in shepherd.client.devices()] == [True]


def test_signing_in_again_shuts_out_a_thief_who_bound_the_cookie_first(shepherd):
    browser = Browser(shepherd).sign_in(bind=False)
    thief = Browser(shepherd, browser.cookie).bind()
    assert not browser.is_signed_in()

    with thief.stream() as stream:
        browser.sign_in()
        assert_signed_out(stream)

    assert (browser.is_signed_in(), thief.is_signed_in()) == (True, False)
    assert not Browser(shepherd, browser.cookie, thief.key).is_signed_in()
    assert len(shepherd.client.devices()) == 1


@pytest.mark.parametrize("bind", [True, False])
def test_a_second_link_keeps_the_device_and_never_unbinds_it(shepherd, receiver, bind):  # noqa: F811
    browser = Browser(shepherd).sign_in()
    browser.subscribe(receiver.url)
    (before,) = shepherd.client.devices()

    with browser.stream() as stream:
        browser.sign_in(bind=bind)
        stream.send(json.dumps({"viewing": None}))
        assert json.loads(stream.recv(30))["event"] == "pong"

    assert [(d["id"], d["push"]) for d in shepherd.client.devices()] == [(before["id"], True)]
    assert browser.is_signed_in()
    assert not Browser(shepherd, browser.cookie).is_signed_in()


@pytest.mark.parametrize("lost", ["cookie", "key"])
def test_a_browser_that_lost_half_of_its_sign_in_leaves_no_device_behind(shepherd, lost):
    browser = Browser(shepherd).sign_in()
    earlier = Browser(shepherd, browser.cookie, browser.key)
    setattr(browser, lost, None)

    browser.sign_in()

    assert (browser.is_signed_in(), earlier.is_signed_in()) == (True, False)
    assert len(shepherd.client.devices()) == 1


@pytest.mark.parametrize("how", ["sign out", "revoke"])
def test_ending_a_device_ends_its_sockets_pushes_and_unused_links(shepherd, receiver, how):  # noqa: F811
    browser = Browser(shepherd).sign_in()
    browser.subscribe(receiver.url)
    own_code, operators_code = browser.make_link(), shepherd.client.sign_in_link()["code"]

    with browser.stream() as stream:
        browser.sign_in()
        if how == "sign out":
            browser.http("POST", "/api/sign-out").raise_for_status()
        else:
            shepherd.client.revoke_device(shepherd.client.devices()[-1]["id"])
        assert shepherd.client.devices() == []
        assert_signed_out(stream)

    assert shepherd.client.call("POST", "/api/notifications/test")["sent"] == 0
    assert (link_works(shepherd, own_code), link_works(shepherd, operators_code)) == (False, True)


def test_a_push_is_not_tried_again_once_its_device_has_ended(shepherd, receiver):  # noqa: F811
    browser = Browser(shepherd).sign_in()
    browser.subscribe(receiver.url)
    receiver.statuses += [503] * 3
    shepherd.post_hook(shepherd.client.create_external_session(), "Stop")
    eventually(lambda: receiver.posts)

    browser.http("POST", "/api/sign-out").raise_for_status()

    eventually(lambda: "A notification was not sent" in shepherd.home.log_file.read_text())
    assert len(receiver.posts) < 3


@pytest.mark.parametrize("route", ["POST /api/sign-in/links", "PUT /api/sessions/{id}/queue"])
def test_a_request_that_was_still_arriving_ends_with_its_device(shepherd, route):
    session, url = shepherd.client.create_external_session(), httpx.URL(shepherd.client.url)
    browser = Browser(shepherd).sign_in()
    headers = browser.headers | {"Host": url.host, "Content-Length": 2, "Expect": "100-continue"}
    head = [f"{route.format(**session)} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]

    with socket.create_connection((url.host, url.port)) as slow, slow.makefile("rb") as answers:
        slow.sendall("\r\n".join([*head, "", ""]).encode())
        assert b" 100 " in answers.readline() + answers.readline()  # It has been let in.
        shepherd.client.revoke_device(shepherd.client.devices()[0]["id"])
        slow.sendall(b"{}")

        assert b" 401 " in answers.readline()
