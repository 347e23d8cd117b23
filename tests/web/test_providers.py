"""The dashboard and the commands with agents of several providers."""

import json
from pathlib import Path

from playwright.sync_api import expect

from shepherd.demo.scripted_model import script
from tests.harness import eventually
from tests.providers.conformance.kits import KITS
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


def test_codex_is_started_answered_and_followed_beside_claude_code(stage, visit):
    CODEX.configure(stage)
    client = stage.serve().client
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

    client.pause_backlog()
    for provider in ("claude", "codex"):
        client.add_task(stage.repo, f"Sweep with {provider}", agent_provider=provider)
    phone.goto("/backlog?agent=codex")
    expect(phone.locator(".task")).to_contain_text(["repo · Codex"])
    assert "AGENT" in stage.cli("backlog")

    page.goto(f"/settings/repo?repo={stage.repo}")
    page.get_by_label("Agent CLI").select_option("Codex")
    page.get_by_label("Reviewer's CLI").select_option("Claude Code")
    expect(page.get_by_label("Review new agents' plans")).to_have_count(0)
    button(page, "Save").click()
    expect(page.locator("#in-effect-reviewAgent")).to_contain_text("claude (yours)")
    phone.goto("/new")
    expect(phone.get_by_label("Agent CLI")).to_contain_text("Default (Codex)")

    planner = stage.start(
        {"say": "<proposed_plan>\n# Tidy up\n</proposed_plan>"},
        name="planner",
        agent_provider="codex",
        permission_mode="plan",
    )
    page.goto("/")
    shown = card(page, "planner")
    expect(shown.locator(".plan")).to_have_text("Tidy up")
    expect(button(shown, "Approve and accept edits")).to_have_count(0)
    button(shown, "Ask for changes…").click()
    shown.get_by_label("Reason").fill("Keep the notes")
    shown.get_by_role("button", name="Reject and send").click()
    eventually(lambda: stage.model_heard("Keep the notes"))
    assert stage.requests_of(planner) == []
