"""xterm.js on the real CLI's terminal."""

import re

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.harness import eventually
from tests.web.browser import button

LONG_ANSWER = {"say": "\n\n".join(f"line-{n:03}" for n in range(120))}
SCROLLED_BACK = "Jump to bottom"  # Claude Code says so anywhere above the end.
CLIPBOARD = ["clipboard-read", "clipboard-write"]
COUNT_RESIZES = """
window.resizes = [];
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (frame) {
  if (typeof frame === "string" && frame.startsWith("\\0resize")) resizes.push(frame);
  send.call(this, frame);
};
"""


def rows(page):
    return page.locator(".xterm-rows")


def attached(page):
    expect(page.get_by_role("region", name="Terminal")).to_have_attribute("aria-busy", "false")
    return page


def swipe(page, *points):
    tools = page.context.new_cdp_session(page)
    for number, (x, y) in enumerate(points):
        kind = "touchMove" if number else "touchStart"
        tools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    tools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def pane_size(shepherd, session):
    screen = shepherd.client.call("GET", f"/api/sessions/{session['id']}/screen")
    return screen["cols"], screen["rows"]


def test_type_paste_copy_scroll_and_resize_at_a_desk(shepherd, visit):
    session = shepherd.start(LONG_ANSWER)
    shepherd.reaches(session, "done/finished")
    page = attached(visit(f"/agents/{session['id']}", permissions=CLIPBOARD))
    expect(rows(page)).to_contain_text("line-119")

    page.set_viewport_size({"width": 1900, "height": 820})
    eventually(lambda: pane_size(shepherd, session)[0] > 140)
    expect(rows(page)).to_contain_text(re.compile("line-119.*─{140}", re.DOTALL))
    box = page.locator(".xterm-screen").bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 200, steps=4)
    page.mouse.up()
    page.keyboard.press("ControlOrMeta+c")
    eventually(lambda: "line-1" in page.evaluate("navigator.clipboard.readText()"))

    page.evaluate("navigator.clipboard.writeText('pasted 日本語')")
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("ControlOrMeta+v")
    expect(rows(page)).to_contain_text("pasted 日本語")

    def scrolled_back():
        page.mouse.wheel(0, -600)
        return SCROLLED_BACK in rows(page).inner_text()

    eventually(scrolled_back)
    page.keyboard.press("Enter")
    eventually(lambda: shepherd.prompts(session)[1:], equals=["one\npasted 日本語"])

    page.keyboard.press("Control+]")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


@pytest.mark.extended
def test_a_phone_looks_without_shrinking_and_types_without_a_burst_of_resizes(shepherd, visit):
    session = shepherd.start(LONG_ANSWER)
    shepherd.reaches(session, "done/finished")
    path, at_first = f"/agents/{session['id']}/terminal", pane_size(shepherd, session)
    phone = attached(visit(path, "phone", script=COUNT_RESIZES))
    expect(rows(phone)).to_contain_text("line-119")
    assert pane_size(shepherd, session) == at_first  # Even as the only viewer.

    desk = attached(visit(path))
    eventually(lambda: pane_size(shepherd, session) != at_first)
    at_the_desk = pane_size(shepherd, session)
    expect(rows(phone).locator("> div")).to_have_count(at_the_desk[1])

    def panned():
        swipe(phone, (300, 300), (200, 300), (50, 300))
        return phone.locator(".terminal-frame").evaluate("frame => frame.scrollLeft")

    def swiped_back():
        swipe(phone, (200, 200), (200, 300), (200, 500))
        return SCROLLED_BACK in rows(desk).inner_text()

    eventually(panned)
    eventually(swiped_back)
    assert pane_size(shepherd, session) == at_the_desk
    desk.close()

    button(phone, "Type").tap()
    expect(button(phone, "Only look")).to_be_visible()
    eventually(lambda: pane_size(shepherd, session)[0] < 60)
    attached(phone).keyboard.type("ac")
    expect(rows(phone)).to_contain_text("❯ ac")
    phone.clock.install()
    resizes = phone.evaluate("resizes")
    for height in (780, 420) * 10:  # The keyboard closes and opens.
        phone.set_viewport_size({"width": 390, "height": height})
        expect(phone.locator(".app")).to_have_css("height", f"{height}px")
        phone.clock.fast_forward(500)
    button(phone, "Left").tap()
    phone.keyboard.type("b")

    expect(rows(phone).locator("> div", has_text="❯ abc")).to_be_in_viewport(ratio=0.8)
    assert phone.evaluate("resizes") == resizes
    button(phone, "Enter").tap()
    eventually(lambda: shepherd.prompts(session)[1:], equals=["abc"])


def test_a_viewer_that_stops_reading_is_dropped_and_the_agent_goes_on(shepherd):
    session = shepherd.start()
    shepherd.reaches(session, "idle/ready")
    url = f"ws{shepherd.client.url[4:]}/pty/{session['id']}?cols=300&rows=100"
    stalled = {"max_queue": 1, "compression": None, "close_timeout": 0, "ping_interval": None}

    with connect(url, additional_headers=shepherd.client.headers, proxy=None, **stalled):
        eventually(lambda: shepherd.tmux("list-clients"))
        # Claude Code prints too little to fill the buffers soon, so a second window does.
        flood = shepherd.tmux("new-window", "-P", "-t", session["id"], "base64 /dev/urandom")
        eventually(lambda: shepherd.tmux("list-clients"), equals="", timeout_s=120)
        shepherd.tmux("kill-window", "-t", flood.strip())

        shepherd.deliver(session, "Still there?")
        shepherd.reaches(session, "done/finished")
