"""The dashboard says what really became of calls, messages and comments."""

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.sessions.status.test_call_outcomes import failing_edit
from tests.shipyard import write
from tests.web.browser import button, check_view

CHECKS = "def a():\n    return True\n\n\ndef b():\n    return True\n"


@pytest.mark.extended
def test_failed_and_denied_calls_show_as_such_however_old_they_are(shepherd, visit):
    shepherd.user_settings(permissions={"deny": ["Bash(rm:*)"]})
    session = shepherd.start()
    page = visit(f"/agents/{session['id']}/conversation")
    shepherd.deliver(session, script(*failing_edit(session), bash("rm x")))

    calls = page.locator(".turn.tool")
    for number, outcome in enumerate(("Succeeded", "Failed", "Denied")):
        expect(calls.nth(number).get_by_role("img", name=outcome)).to_be_visible()
    expect(calls.nth(1)).to_contain_text("String to replace not found")
    check_view(page)

    eventually(lambda: len(shepherd.events(session, "ToolResult")), equals=2)
    for _ in range(300):
        shepherd.post_hook(session, "MessageDisplay")
    page.goto(f"/agents/{session['id']}/timeline")
    button(page, "Failures 2").click()
    expect(page.locator(".step-label")).to_have_text(["Bash", "Edit"])
    expect(page.locator(".step-error").last).to_contain_text("String to replace not found")
    check_view(page)


@pytest.mark.extended
def test_a_comment_does_not_jump_to_a_line_with_equal_text(shepherd, visit):
    session = shepherd.start()
    write(session, {"checks.py": CHECKS})
    page = visit(f"/agents/{session['id']}/changes")
    for number, text in ((2, "About a."), (5, "About b.")):
        button(page, f"Added line {number}").click()
        page.keyboard.type(text)
        page.keyboard.press("Escape")

    write(session, {"checks.py": "import os\n" + CHECKS.replace("True", "False", 1)})
    page.reload()

    expect(page.locator(".comment", has_text="About b.")).to_contain_text("line 6")
    expect(page.get_by_role("region", name="Comments on other lines")).to_contain_text("About a.")
    button(page, "Send 2 comments").click()
    button(page, "Send").click()
    expect(page.locator(".toasts")).to_contain_text("Delivered the comments")
    [said] = shepherd.prompts(session)
    assert "On an earlier version of checks.py, line 2:\n>     return True\nAbout a." in said
    assert "checks.py, line 6:\n> def b():\nAbout b." in said


@pytest.mark.extended
def test_comments_for_an_agent_that_has_exited_wait_and_can_be_withdrawn(shepherd, visit):
    session = shepherd.start(name="ann")
    write(session, {"checks.py": CHECKS})
    shepherd.deliver(session, "/exit")
    shepherd.reaches(session, "done/exited")
    page = visit(f"/agents/{session['id']}/changes")
    button(page, "Added line 2").click()
    page.keyboard.type("Why?")
    page.keyboard.press("Escape")

    button(page, "Send 1 comment").click()
    button(page, "Send").click()

    expect(page.locator(".toasts")).to_contain_text(
        "Queued the comments for ann. Waits for the session to be resumed."
    )
    page.goto(f"/agents/{session['id']}/conversation")
    button(page, "Withdraw").click()
    expect(page.get_by_role("log")).to_contain_text("Withdrawn")
    assert shepherd.fresh(session)["queuedMessages"] == 0
    check_view(page)
    button(page, "Edit").click()
    assert page.get_by_label("Message", exact=True).input_value().endswith("Why?")
