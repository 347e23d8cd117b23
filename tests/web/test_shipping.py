"""Collisions, the reviewer and the merge queue, with the real CLI."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate
from tests.web.browser import asking, button, card, check_small_screens, check_view
from tests.web.test_changes import PRICES, file, finished


def land(page, **options):
    button(page, "Land on main").click()
    for label, choice in options.items():
        page.get_by_label(label).select_option(choice)
    button(page, "Land").click()
    return page.get_by_role("region", name="Landing", exact=True)


def test_two_agents_collide_and_one_lands_once_its_tests_pass(shepherd, visit):
    shepherd.allow_all_commands()
    rye = shepherd.start(bash("echo rye > README.md; touch burnt"), name="rye")
    oat = shepherd.start(bash("echo oat > README.md"), bash(gate("oat")), name="oat")
    shepherd.client.call("PUT", f"/api/repo-config?repo={shepherd.repo}", {"maxAgents": 3})
    page, phone = visit("/settings"), visit("/agents", "phone")

    page.get_by_role("link", name="repo", exact=True).click()
    test = f"{gate('test')}; seq 50; [ -e burnt ] || exit 0; echo FAILED: burnt; seq 900; false"
    page.get_by_label("Test command").fill(test)
    page.get_by_label("Trusted authors").fill("ann, bo")
    check_view(page)
    button(page, "Save").click()
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    config = shepherd.client.call("GET", f"/api/repo-config?repo={shepherd.repo}")
    assert (config["test"], config["intakeAuthors"], config["maxAgents"]) == (
        test,
        ["ann", "bo"],
        3,
    )

    rows = phone.get_by_role("listitem")
    expect(rows.nth(0)).to_contain_text("Collides with oat in README.md")
    expect(rows.nth(1)).to_contain_text("Collides with rye in README.md")
    check_view(phone)
    button(rows.nth(1), "Tell the agent").tap()
    expect(button(rows.nth(1), "Told")).to_be_disabled()
    shepherd.open_gate("oat")
    eventually(lambda: shepherd.model_heard("is changing the same lines as you, in README.md"))

    phone.get_by_role("link", name="Merge queue").tap()
    queued = phone.get_by_role("region", name="rye", exact=True)
    page.goto(f"/agents/{rye['id']}/changes")
    expect(file(page, "README.md")).to_contain_text("Collides")
    landing = land(page)
    expect(queued).to_contain_text("Testing")
    button(queued, "Cancel").tap()
    expect(landing).to_contain_text("It was cancelled.")

    shepherd.open_gate("test")
    button(page, "Land on main").click()
    page.get_by_label("Send a conflict or a failing test back").uncheck()
    expect(page.get_by_label("Commit message")).not_to_be_empty()
    page.get_by_label("Commit message").fill("Bake rye")
    button(page, "Land").click()
    expect(card(page, "rye")).to_contain_text("It did not land on main")
    expect(card(page, "rye").locator("pre")).to_have_text("FAILED: burnt")
    button(queued, "Test output").tap()
    expect(queued.locator("pre")).to_contain_text("50\nFAILED: burnt\n1")
    check_view(phone)
    phone.get_by_role("link", name="Needs you").tap()
    card(phone, "rye").get_by_role("link", name="See the changes").tap()
    check_small_screens(phone, button(phone, "Land on main"))
    button(phone, "Needs you 1").tap()
    button(card(phone, "rye"), "Leave it").tap()

    Path(rye["worktreePath"], "burnt").unlink()
    (shepherd.repo / "README.md").write_text("Mine\n")
    button(page, "Show the latest changes").click()
    expect(file(page, "burnt")).to_have_count(0)
    expect(landing).to_contain_text("The work has changed since this attempt.")
    expect(landing.locator("pre")).to_have_text("FAILED: burnt")
    page.reload()
    land(page, Method="Merge commit")
    expect(landing).to_contain_text("In the way: README.md")
    check_view(page)
    shepherd.git(shepherd.repo, "checkout", "README.md")
    expect(landing).to_contain_text("Merged as")
    expect(landing).to_contain_text(shepherd.git(shepherd.repo, "rev-parse", "--short=8", "main"))
    assert shepherd.git(shepherd.repo, "show", "main:README.md") == "rye"
    assert shepherd.git(shepherd.repo, "log", "-1", "--format=%s", "main") == "Bake rye"
    expect(button(page, "Land on main")).to_be_disabled()
    page.keyboard.type("gn")
    ready = page.get_by_role("region", name="Ready for review").get_by_role("listitem")
    expect(ready).to_have_count(1)
    expect(ready).to_contain_text("Collides with main in README.md")
    expect(ready.get_by_role("link")).to_have_attribute("href", f"/agents/{oat['id']}/changes")


@pytest.mark.extended
def test_findings_stand_on_their_lines_until_the_work_changes(shepherd, visit):
    session = finished(shepherd, {"prices.py": PRICES}, "sed -i s/sum/max/ prices.py")
    finding = {"path": "./prices.py", "line": 2, "severity": "blocking", "text": "<b>Add</b> them."}
    verdict = {"verdict": "changes", "summary": "It undercharges.", "findings": [finding]}
    # The reviewer's prompt holds the diff, so a file in it can be the scripted model's script.
    cue = Path(session["worktreePath"], "zz.txt")
    cue.write_text(script({"tool": "StructuredOutput", "input": verdict}))
    page = visit(f"/agents/{session['id']}/changes", "phone")

    button(page, "Ask the reviewer").tap()
    button(page, "Start the review").tap()
    review = page.get_by_role("region", name="Review", exact=True)
    expect(review).to_contain_text("It undercharges.")
    button(review, "prices.py:2").tap()
    remark = file(page, "prices.py").locator(".line.added + .remark")
    expect(remark).to_have_text("Blocking Reviewer <b>Add</b> them.")
    expect(remark).to_be_in_viewport()
    check_view(page)
    button(page, "Land on main").tap()
    expect(page.get_by_role("dialog")).to_contain_text("The reviewer asked for changes.")
    button(page, "Cancel").tap()

    (extra := cue.with_name("extra.txt")).touch()
    button(page, "Show the latest changes").tap()
    expect(review).to_contain_text("Out of date")
    expect(remark).to_have_count(0)
    extra.unlink()
    button(page, "Show the latest changes").tap()
    shepherd.client.send(session["id"], script(bash(gate("busy"))))
    eventually(lambda: len(shepherd.events(session, "PreToolUse")), equals=2)
    button(review, "Send the findings").tap()
    expect(button(review, "Sent")).to_be_disabled()
    shepherd.client.send_findings(session["id"])  # As from a second tab.
    assert len(shepherd.client.messages(session["id"])) == 2
    shepherd.open_gate("busy")
    eventually(lambda: shepherd.model_heard("<b>Add</b> them."))

    shepherd.cli("repo-config", "auto_review=true", cwd=session["repoPath"])
    page.goto(f"/settings/repo?repo={session['repoPath']}")
    expect(page.get_by_text("started without automatic reviews")).to_contain_text("baker")

    checked = {"state": "changes", "summary": "Too vague.", "findings": [finding, 7]}
    asking(shepherd, "planner", "ExitPlanMode", plan="Bake", review=checked)
    page.goto("/")
    expect(card(page, "planner")).to_contain_text("Changes asked forToo vague.")
