"""What a real browser keeps of its sign-in, and what other servers on its host get of it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.harness import eventually
from tests.web.browser import asking, button, card, sign_in

SIGNED_OUT = "Sign in to Shepherd"


@pytest.fixture
def dev_server():
    """A web server on another loopback port, which notes the headers that it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>Preview</h1>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def assert_live(shepherd, page, name):
    """Check that a new request reaches the page, which takes its socket."""
    asking(shepherd, name, command="make")
    expect(card(page, name)).to_be_visible()


@pytest.mark.parametrize("signed_in_by", ["the dashboard", "an earlier dashboard"])
def test_what_another_port_gets_from_the_browser_opens_nothing(
    shepherd, visit, dev_server, signed_in_by
):
    if signed_in_by == "the dashboard":
        page = visit()
    else:
        page = visit("/icon.svg", signed_in=False)
        page.request.post("/api/sign-in", data={"code": shepherd.client.sign_in_link()["code"]})
        page.goto("/")
    assert_live(shepherd, page, "before")

    preview = page.context.new_page()
    preview.goto(dev_server.url)

    stolen = {"Cookie": dev_server.seen[0]["Cookie"]}
    assert stolen["Cookie"].startswith("shepherd_")
    assert preview.evaluate("localStorage.length") == 0
    for path in ("/api/sessions", "/api/sign-in/bind", "/api/sign-in/links"):
        refusal = shepherd.http("POST", path, token=None, headers=stolen, json={"external": True})
        assert refusal.status_code == 401
    page.reload()
    assert_live(shepherd, page, "after")
    assert len(shepherd.client.devices()) == 1


def test_signing_out_in_one_tab_signs_out_every_tab_and_signing_in_brings_them_back(
    shepherd, visit
):
    first = visit()
    second = sign_in(first.context.new_page(), shepherd.client, "/settings")
    assert len(shepherd.client.devices()) == 1
    assert_live(shepherd, first, "before")

    button(second, "Sign out").click()

    expect(first.get_by_text(SIGNED_OUT)).to_be_visible()
    assert shepherd.client.devices() == []
    second.get_by_label("paste a link").fill(shepherd.client.sign_in_link()["code"])
    button(second, "Sign in").click()
    assert_live(shepherd, first, "after")


def test_two_tabs_that_sign_in_at_once_are_one_device(shepherd, visit):
    page = visit("/icon.svg", signed_in=False)
    links = [shepherd.client.sign_in_link()["url"] for _ in range(2)]

    page.evaluate(f"{json.dumps(links)}.forEach((link) => open(link))")

    eventually(lambda: page.evaluate("1") and len(page.context.pages), equals=3)
    for number, tab in enumerate(page.context.pages[1:]):
        assert_live(shepherd, tab, f"tab-{number}")
    assert len(shepherd.client.devices()) == 1
