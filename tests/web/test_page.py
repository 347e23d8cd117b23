"""The page as a whole: signing in, getting around, going offline, and accessibility."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import ask, bash, question, subagent
from tests.harness import eventually
from tests.web.browser import asking, button, card, check_small_screens, check_view


def test_a_link_signs_in_once_and_a_revoked_device_is_shut_out(shepherd, visit):
    link = shepherd.client.call("POST", "/api/sign-in/links")["url"]
    desk = visit(link, signed_in=False)
    desk.get_by_role("link", name="Settings").click()
    assert desk.evaluate("[location.hash, document.cookie]") == ["", ""]

    phone = visit(link, "phone", signed_in=False)
    expect(phone.get_by_role("alert")).to_be_visible()
    expect(phone.get_by_role("term")).to_have_text(["shepherd open", "shepherd pair"])
    check_view(phone)
    button(desk, "Make a sign-in link").click()
    phone.get_by_label("paste a link").fill(desk.get_by_label("Sign-in link").input_value())
    button(phone, "Sign in").tap()
    expect(phone.get_by_text("Start your first agent")).to_be_visible()

    button(desk, "Revoke").click()
    expect(phone.get_by_text("Sign in to Shepherd")).to_be_visible()
    button(desk, "Sign out").click()
    expect(desk.get_by_text("Sign in to Shepherd")).to_be_visible()
    assert shepherd.client.call("GET", "/api/devices") == []


def test_search_filters_the_palette_and_themes_with_no_sign_in(stage, visit):
    shepherd = stage.serve("--no-auth")
    asking(shepherd, "parser", command="make")
    lexer = shepherd.client.create_external_session("lexer")
    shepherd.client.archive(shepherd.client.create_external_session("old")["id"])
    page = visit("/agents", signed_in=False)
    names = page.locator(".agent-name")
    expect(names).to_have_text(["parser", "lexer"])

    page.keyboard.type("/lex")
    expect(names).to_have_text(["lexer"])
    page.reload()
    expect(names).to_have_text(["lexer"])
    page.get_by_label("Search agents").clear()
    button(page, "Needs you 1").click()
    expect(names).to_have_text(["parser"])
    button(page, "Archived 1").click()
    expect(names).to_have_text(["old"])

    page.keyboard.press("Control+k")
    page.keyboard.type("lex\n")
    expect(page).to_have_url(re.compile(f"/agents/{lexer['id']}$"))
    page.keyboard.press("Control+k")
    page.keyboard.type("dark\n")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.keyboard.type("gn")
    expect(card(page, "parser")).to_be_visible()
    page.goto("/agents/nobody")
    expect(page.get_by_text("There is no such agent")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_link_that_has_gone_silent_is_noticed(shepherd, visit):
    page = visit()
    page.clock.install()
    page.reload()
    asking(shepherd, "before", command="ls")
    expect(card(page, "before")).to_be_visible()

    def says_offline():
        page.clock.fast_forward(10_000)
        return page.get_by_role("status").is_visible()

    shepherd.server.send_signal(signal.SIGSTOP)  # Its sockets stay open, as they do after sleep.
    eventually(says_offline)
    shepherd.server.send_signal(signal.SIGCONT)
    asking(shepherd, "after", command="ls")

    expect(card(page, "after")).to_be_visible()
    expect(page.get_by_role("status")).to_have_count(0)


def test_kinds_of_request_and_frame_that_are_not_known_yet_are_shown(shepherd, visit):
    session = shepherd.client.create_external_session("future")
    page, sockets = visit(), []
    page.route_web_socket(re.compile("/events"), lambda socket: sockets.append(socket))
    page.reload()
    eventually(lambda: page.title() and sockets)
    request = {"id": "r", "sessionId": session["id"], "kind": "budget", "createdAt": 1}
    request |= {"summary": "Spend more?", "input": {"dollars": 5}, "asDialog": False}

    sockets[0].send(json.dumps({"seq": 98, "event": "weather:changed", "data": None}))
    sockets[0].send(json.dumps({"seq": 99, "event": "request:new", "data": request}))

    expect(card(page, "future")).to_contain_text("Spend more?dollars5")
    sockets[0].send(json.dumps({"seq": 100, "event": "resync", "data": None}))
    expect(card(page, "future")).to_have_count(0)


@pytest.mark.extended(unless=["phone"])
def test_every_view_fits_its_screen_and_passes_axe(shepherd, visit, size):
    checks = question("Which checks?", {"Lint": "Style", "Types": "mypy"}, several=True)
    steps = (bash("ls missing"), subagent("Look around"), bash("touch " + "long-name" * 30))
    session = shepherd.start(*steps, name="an-agent-with-a-rather-long-name-that-goes-on")
    asking(shepherd, "edit", "Edit", file_path="/a.py", old_string="a\nb", new_string="a\n\u202ec")
    table = f"|{'Component|' * 6}\n|{'-|' * 6}\n|{'authentication|' * 6}"
    asking(shepherd, "plan", "ExitPlanMode", plan=f"# Plan\n\n- One `step`\n\n{table}")
    asking(shepherd, "question", "AskUserQuestion", **ask(checks)["input"])
    shepherd.post_hook(shepherd.client.create_external_session("error"), "StopFailure")
    shepherd.request_of(session)
    page, agent = visit(size=size), f"/agents/{session['id']}"
    views = {
        "/": "article",
        "/agents": ".agent-row",
        "/new": ".recent",
        "/settings": ".devices",
        f"{agent}/terminal": ".terminal-panel[aria-busy=false]",
        f"{agent}/conversation": ".turn",
        f"{agent}/timeline": ".step",
        f"{agent}/subagents": ".lane",
        f"{agent}/details": ".details",
    }

    for path, landmark in views.items():
        page.evaluate("path => history.pushState(null, '', path)", path)
        page.locator(landmark).first.wait_for()
        check_view(page)
        if size == "phone":
            check_small_screens(page, *page.locator(".message-field").all())
    for key in ("Control+k", "?"):
        page.keyboard.press(key)
        page.get_by_role("dialog").wait_for()
        check_view(page)
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
