"""One agent's page, and the form that starts one."""

import re

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash, subagent
from tests.harness import eventually, gate
from tests.sandbox.test_network import fetch
from tests.web.browser import button, card

PASTE_AN_IMAGE = """async (field) => {
  const canvas = new OffscreenCanvas(8, 8);
  canvas.getContext("2d").fillRect(0, 0, 4, 4);
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([await canvas.convertToBlob()], "a.png", {type: "image/png"}));
  field.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


@pytest.mark.extended
def test_a_message_with_an_image_is_queued_and_then_delivered(shepherd, visit):
    session = shepherd.start(bash("touch x"), name="reader")
    page = visit(f"/agents/{session['id']}/conversation")
    expect(card(page, "reader")).to_be_visible()
    field = page.get_by_label("Message", exact=True)
    field.fill("What is this?")
    field.evaluate(PASTE_AN_IMAGE)
    expect(button(page, "Remove image 1")).to_be_visible()
    page.reload()
    expect(button(page, "Remove image 1").locator("img")).to_have_js_property("naturalWidth", 8)

    field.press("Enter")

    expect(page.get_by_role("log")).to_contain_text("QueuedWhat is this?1 imageWaits for the open")
    button(card(page, "reader"), "Allow").click()
    expect(page.get_by_role("log")).to_contain_text("Delivered")
    expect(page.get_by_label("Conversation")).to_contain_text("What is this?")
    eventually(lambda: shepherd.model_heard("image/png"))

    shepherd.reaches(session, "done/finished")
    shepherd.press(session, "BTab")
    shepherd.shows(session, "accept edits on")
    shepherd.deliver(session, "/clear")
    shepherd.deliver(session, "Go on.")
    button(page, "Show the previous conversation").click()
    sent = page.locator(".turn", has=page.get_by_role("img", name="Image 1"))
    expect(sent).to_have_text("What is this?")
    expect(sent.locator("img")).to_have_js_property("naturalWidth", 8)
    expect(page.get_by_label("Conversation")).to_contain_text(re.compile("starts here.*Go on"))
    expect(page.locator(".details")).to_contain_text("Accept edits. It started with “Ask first”.")


def test_the_timeline_the_lanes_and_an_agents_whole_life(shepherd, visit):
    shepherd.allow_all_commands()
    steps = (bash("ls no-such-file"), subagent("Count sheep", bash(gate("sheep"))), bash(gate("x")))
    session = shepherd.start(*steps, name="busy")
    page = visit("/agents")
    row = page.get_by_role("link", name="busy")
    expect(row).to_contain_text("1 sub-agent")
    expect(row).to_contain_text("Count sheep")
    row.click()
    header = page.locator(".agent-header")

    page.get_by_role("link", name="Timeline").click()
    button(page, "Failures 1").click()
    expect(page.locator(".step")).to_have_text(
        re.compile(r"Bashls no-such-file[\d.]+ m?sExit code 2")
    )
    page.get_by_role("link", name="Sub-agents").click()
    expect(page.locator(".lane")).to_contain_text("Count sheepRunning Bash")
    shepherd.open_gate("sheep")
    expect(page.locator(".lane")).to_contain_text("Count sheepDone")

    button(header, "Rename").click()
    page.get_by_label("Name", exact=True).fill("calm")
    page.keyboard.press("Enter")
    expect(header.get_by_role("heading")).to_have_text("calm")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.type(".a")
    page.keyboard.press("Control+Enter")
    button(page, "Stop and archive").click()
    expect(header).to_contain_text("Archived")
    button(header, "Restore").click()
    expect(button(header, "Archive")).to_be_enabled()
    assert shepherd.fresh(session)["branch"] == "shepherd/calm"


@pytest.mark.extended
def test_interrupt_and_resume(shepherd, visit):
    shepherd.allow_all_commands()
    session = shepherd.start(bash(f"touch half-done; {gate('never')}"))
    eventually(lambda: shepherd.events(session, "PreToolUse"))
    page = visit(f"/agents/{session['id']}/terminal", "phone")
    header = page.locator(".agent-header")

    button(header, "Interrupt").tap()
    expect(header).to_contain_text("Interrupted")
    page.get_by_role("link", name="Back to Needs you").tap()
    expect(page.get_by_role("region", name="Ready for review")).to_contain_text("Interrupted")
    page.go_back()
    shepherd.client.send(session["id"], "/exit")
    expect(page.get_by_text("This agent has ended")).to_be_visible()
    button(header, "Resume").tap()

    expect(page.locator(".xterm-rows")).to_contain_text("never")


@pytest.mark.extended
def test_a_draft_outlives_a_failed_start_and_a_reload(shepherd, visit):
    page = visit("/new")
    page.get_by_label("Prompt", exact=True).fill("Write the parser")
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    page.get_by_label("Start from branch").fill("no-such-branch")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("no-such-branch")

    page.reload()

    expect(page.get_by_label("Prompt", exact=True)).to_have_value("Write the parser")
    expect(page.get_by_label("Start from branch")).to_have_value("no-such-branch")
    expect(page.locator("#branches option")).to_have_attribute("value", "main")

    path = f"/api/repo-config?repo={shepherd.repo}"
    shepherd.http("PUT", path, json={"model": "haiku"})
    page.get_by_role("radio", name="Autonomous").check()
    button(page, "Make this the default for repo").click()
    expect(page.get_by_text("Autonomous, as you chose for repo.")).to_be_visible()
    config = shepherd.http("GET", path).json()
    assert (config["sandboxProfile"], config["model"]) == ("autonomous", "haiku")


@pytest.mark.extended
def test_an_autonomous_agent_is_started_refused_a_host_and_then_allowed_it(
    shepherd, visit, website
):
    listed, other = website("127.0.0.2").authority, website("127.0.0.2").authority
    page = visit("/new")
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    page.get_by_label("Name").fill("boxed")
    page.get_by_role("radio", name="Autonomous").check()
    page.get_by_label("More hosts").fill(listed)
    button(page, "Start agent").click()
    expect(page.locator(".agent-header")).to_contain_text("Autonomous")
    page.get_by_role("link", name="Timeline").click()
    [session] = shepherd.client.sessions()

    assert fetch(shepherd, session, other, ["plain"]) == ["403"]
    expect(page.locator(".step", has_text="Connection")).to_contain_text(f"{other} refused")
    page.get_by_role("link", name="Needs you").click()
    expect(card(page, "boxed")).to_contain_text(f"Connect to {other}")
    button(card(page, "boxed"), "Allow for this session").click()

    expect(card(page, "boxed")).to_have_count(0)
    assert [fetch(shepherd, session, host, ["plain"]) for host in (listed, other)] == [
        ["canary"]
    ] * 2
