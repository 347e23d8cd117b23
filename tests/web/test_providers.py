"""The dashboard and the commands with agents of several providers."""

import json
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import script
from tests.harness import eventually
from tests.notifications.test_notifications import titles
from tests.providers.conformance.kits import KITS
from tests.providers.terminal.test_custom_agent import CONFIG
from tests.web.browser import asking, button, card, check_layout, check_view

CODEX = KITS["codex"]
PATCH = """*** Begin Patch
*** Update File: README.md
@@
-Hello
+Goodbye
*** Add File: notes/<b>.txt
+First note
*** End Patch"""


@pytest.mark.extended
def test_codex_is_started_answered_and_followed_beside_claude_code(stage, visit, receiver):
    CODEX.configure(stage)
    client = stage.serve(SHEPHERD_WEBHOOK_URL=receiver.url).client
    asking(stage, "usual", command="ls")
    page = visit()
    expect(card(page, "usual")).to_be_visible()
    expect(page.get_by_text("Claude Code")).to_have_count(0)

    page.goto("/new")
    steps = (CODEX.unconfined("touch made"), {"tool": "apply_patch", "input": PATCH})
    page.get_by_label("Prompt", exact=True).fill(script(*steps, {"say": "Both are **done**."}))
    page.get_by_label("Repo", exact=True).fill(str(stage.repo))
    page.get_by_label("Name").fill("other")
    page.get_by_label("Approve its steps first").select_option("Yes")
    page.get_by_label("Agent CLI").select_option("Codex")
    expect(page.get_by_text("With Codex, Shepherd does not offer approval of")).to_be_visible()
    expect(page.get_by_label("Approve its steps first")).to_have_count(0)
    expect(page.locator("#models option").first).to_have_attribute("value", "gpt-6.3-astra")
    expect(page.get_by_label("Permission mode")).not_to_contain_text("Auto")
    page.get_by_label("Permission mode").select_option("Ask first")
    page.get_by_role("button", name="Start agent").click()
    expect(page.locator(".agent-header")).to_contain_text("Codex")
    session = client.find("other")

    phone = visit(size="phone")
    shown = card(phone, "other")
    expect(shown).to_contain_text("Run a command · May I?touch made")
    expect(card(phone, "usual")).to_contain_text("Claude Code")
    button(shown, "Allow").tap()
    expect(shown).to_contain_text("Change 2 files")
    expect(shown).to_contain_text("Create notes/<b>.txt")
    expect(shown.locator(".added, .removed")).to_have_text(["−Hello", "+Goodbye", "+First note"])
    check_view(phone)
    assert "  create: notes/<b>.txt\n      +First note" in stage.cli("requests")
    button(shown, "Allow").tap()
    stage.reaches(session, "done/finished")
    assert Path(session["worktreePath"], "README.md").read_text() == "Goodbye\n"

    page.get_by_role("link", name="Conversation").click()
    expect(page.locator(".turn.assistant strong")).to_have_text("done")
    stage.deliver(session, script({"error": 400, "message": "No such luck"}))
    stage.reaches(session, "blocked/error")
    page.get_by_role("link", name="Timeline").click()
    edit = page.locator(".step", has=page.get_by_text("apply_patch", exact=True))
    edit.locator("summary").click()
    expect(edit.locator(".removed")).to_have_text("−Hello")
    button(page, "Failures 1").click()
    expect(page.locator(".step-error")).to_contain_text("No such luck")

    phone.goto("/agents")
    expect(phone.locator(".agent-row")).to_have_count(2)
    phone.get_by_label("Agent CLI").select_option("Codex")
    expect(phone.locator(".agent-row")).to_have_count(1)
    check_layout(phone)

    header, row = stage.cli("ls", "--agent", "codex").splitlines()
    assert (header.split()[2], row.split()[1:3]) == ("AGENT", ["other", "codex"])
    report = json.loads(stage.cli("show", "other", "--json"))
    assert report["finalAnswer"] == "Both are **done**."
    assert "No such luck" in report["error"]
    assert "  Lacks: " in stage.cli("agents", "codex")

    window = {"used-percent": 95, "window-minutes": 300, "reset-at": int(time.time()) + 3_600}
    planner = stage.start(
        {
            "say": "<proposed_plan>\n# Tidy up\n</proposed_plan>",
            "headers": {f"x-codex-primary-{name}": value for name, value in window.items()},
        },
        name="planner",
        agent_provider="codex",
        permission_mode="plan",
    )
    eventually(lambda: "planner (codex) has a plan for you" in titles(receiver))
    page.goto("/usage")
    expect(page.get_by_role("region", name="Limits")).to_contain_text("Codex: 5-hour limit 95%")
    assert "95% of codex's 5-hour limit" in stage.cli("usage")
    client.add_task(stage.repo, "Sweep the yard", agent_provider="codex")
    phone.goto("/backlog?agent=codex")
    expect(phone.locator(".task")).to_contain_text(["repo · Codex"])
    expect(phone.get_by_text("No task starts with Codex.")).to_be_visible()
    assert "AGENT" in stage.cli("backlog")

    page.goto(f"/settings/repo?repo={stage.repo}")
    page.get_by_label("Agent CLI").select_option("Codex")
    page.get_by_label("Reviewer's CLI").select_option("Claude Code")
    expect(page.get_by_label("Review new agents' plans")).to_have_count(0)
    button(page, "Save").click()
    expect(page.locator("#in-effect-reviewAgent")).to_contain_text("claude (yours)")
    phone.goto("/new")
    expect(phone.get_by_label("Agent CLI")).to_contain_text("Default (Codex)")

    page.goto("/")
    shown = card(page, "planner")
    expect(shown.locator(".plan")).to_have_text("Tidy up")
    expect(button(shown, "Approve and accept edits")).to_have_count(0)
    button(shown, "Ask for changes…").click()
    shown.get_by_label("Reason").fill("Keep the notes")
    shown.get_by_role("button", name="Reject and send").click()
    eventually(lambda: stage.model_heard("Keep the notes"))
    assert stage.requests_of(planner) == []


def test_what_a_terminal_agent_lacks_is_said_and_not_offered(stage, visit):
    stage.home.path.mkdir(mode=0o700, exist_ok=True)
    stage.home.config_file.write_text(CONFIG)
    stage.serve()
    page = visit("/new", size="phone")
    page.get_by_text("Agent CLIs that are not available").tap()
    expect(page.locator("details")).to_contain_text("npm install -g @openai/codex")
    page.get_by_label("Prompt", exact=True).fill("Please ask me")
    page.get_by_label("Repo", exact=True).fill(str(stage.repo))
    page.get_by_label("Name").fill("a-name-of-the-usual-length")
    page.get_by_label("Budget in dollars").fill("5")
    page.get_by_label("Agent CLI").select_option("mine")
    expect(page.get_by_role("radio")).to_have_count(2)
    for label in ("Budget in dollars", "Effort", "Permission mode"):
        expect(page.get_by_label(label)).to_have_count(0)
    page.get_by_role("button", name="Start agent").tap()

    for tab in ("Conversation", "Timeline", "Usage"):
        page.get_by_role("navigation", name="Views of this agent").get_by_text(tab).tap()
        expect(page.locator(".panel")).to_contain_text("mine does not report its")
    button(page, "Attach an image").tap()
    expect(page.locator(".toast")).to_contain_text("mine cannot be sent images")
    shown = card(page, "a-name-of-the-usual-length")
    expect(shown.get_by_role("link", name="Answer this in its terminal")).to_be_visible()
    expect(button(shown, "Allow")).to_have_count(0)
    check_layout(page)
    assert "Answer it in its terminal" in stage.cli("requests")
    assert "mine reports no timeline" in stage.cli("log", "TASK-01", code=1)
    assert "Agent: mine" in stage.cli("show", "TASK-01")
