"""Verdicts, the order of review, trial merges and batches."""

import re

from playwright.sync_api import expect

from tests.harness import eventually, gate, spare_port
from tests.shipyard import Shipyard, write
from tests.web.browser import button, check_small_screens, check_view
from tests.web.test_changes import file

RUN_ALL = 'for t in checks/*; do sh "$t" || { echo "<b>$t</b> failed"; exit 1; }; done'
PROJECT = {"value": "1\n", "checks/old": "grep -q 1 value && ! { [ -e tea ] && [ -e milk ]; }\n"}
PROVEN = {"value": "1 2\n", "checks/new": "grep -q 2 value\n", "go.sum": "\n"}


def test_a_verdict_is_read_sent_and_never_looks_current_once_outdated(shepherd, yard, visit):
    yard.commit(PROJECT)
    session = yard.start_with("fix", PROVEN)
    page = visit(f"/agents/{session['id']}/changes", "phone")
    verdict = page.get_by_role("region", name="Verdict")
    button(verdict, "Verify").tap()
    expect(verdict).to_contain_text("The repo has no test command")

    runs = yard.count_runs(f"{gate('tests')}; {RUN_ALL}")
    desk = visit(f"/settings/repo?repo={yard.repo}")
    desk.get_by_label("Files that are tests").fill("checks/, my specs/*")
    button(desk, "Save").click()
    expect(desk.locator("#in-effect-testPaths")).to_contain_text("checks/, my specs/* (yours)")
    desk.goto(f"/agents/{session['id']}/changes")
    button(verdict, "Verify").dblclick()
    expect(verdict).to_contain_text("Verifying")
    button(desk, "Cancel").click()
    expect(verdict).to_contain_text("It was cancelled.")

    shepherd.open_gate("tests")
    expect(button(desk, "Verify")).to_be_enabled()
    desk.keyboard.type(".t")
    desk.keyboard.press("Control+Enter")
    expect(verdict).to_contain_text("Its new tests fail without the change and pass with it.")
    verdict.get_by_role("button", name="code of main Failed, as it should").tap()
    expect(verdict.locator("pre")).to_have_text("<b>checks/new</b> failed")
    check_view(page)
    check_small_screens(page)
    button(verdict, "checks/new").tap()
    expect(file(page, "checks/new")).to_be_focused()
    listed = desk.get_by_role("navigation", name="Changed files").locator("button:has(.tag)")
    expect(listed).to_have_text([re.compile("go.sumDeps"), re.compile("newTest")])

    before = runs()
    button(desk, "Verify again").click()
    eventually(runs, equals=before + 5)
    button(verdict, "Send the verdict").tap()
    expect(button(verdict, "Sent")).to_be_disabled()
    assert "fail without the change" in eventually(lambda: shepherd.prompts(session))[0]

    write(session, {"value": "2\n"})
    yard.client.snapshot(session["id"])
    expect(verdict).to_contain_text("The work has changed, so the last verdict no longer counts.")
    expect(verdict.locator(".tone-done")).to_have_count(0)
    expect(verdict.get_by_text("pass with it")).to_be_hidden()
    button(verdict, "Verify").tap()
    expect(verdict).to_contain_text("Tests fail")
    expect(verdict).to_contain_text("This verdict is about newer work than the diff below.")
    check_view(desk)


def test_review_is_ordered_by_evidence_and_a_batch_lands_what_was_seen(stage, visit):
    shepherd = stage.serve(SHEPHERD_PORT=str(spare_port()))
    yard = Shipyard(shepherd)
    yard.commit(PROJECT)
    yard.configure(test=RUN_ALL, testPaths=["checks/"], trialMerges=True)
    work = {
        "broken": {"checks/never": "false\n"},
        "tea": {"tea": "1\n2\n"},
        "milk": {"milk": "1\n"},
        "proven": PROVEN,
    }
    sessions = {name: yard.start_with(name, files) for name, files in work.items()}
    page, phone = visit(), visit("/landings", "phone")
    ready = page.get_by_role("region", name="Ready for review")
    names = ready.locator(".card-agent")

    def entry(name):
        return ready.get_by_role("listitem").filter(has=page.get_by_label(f"Choose {name}"))

    trials = phone.get_by_role("region", name="Trial merges")
    expect(trials).to_contain_text("The work of broken fails by itself.")
    expect(entry("tea")).to_contain_text("Fails the tests together with milk.")
    button(entry("tea"), "Test output").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("<b>checks/old</b> failed")
    page.keyboard.press("Escape")
    for name in ("broken", "proven"):
        button(entry(name), "Verify").click()
    expect(names).to_have_text(["proven", "milk", "tea", "broken"])
    expect(entry("broken")).to_contain_text("Tests fail Fails by itself")
    expect(entry("proven")).to_contain_text("ProvenAdds testsChanges dependencies")

    button(ready, "Choose all").click()
    entry("broken").focus()
    page.keyboard.press("x")
    check_view(page)
    button(ready, "Land 3 together").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("milk and tea fail the tests together.")
    write(sessions["milk"], {"milk": "unseen\n"})
    button(dialog, "Land").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was queued, because of milk.")
    button(dialog, "Cancel").click()
    expect(page.get_by_label("Choose milk")).not_to_be_checked()
    assert yard.client.landings() == []

    shepherd.crash()
    expect(phone.locator(".offline")).to_be_visible()
    shepherd.serve()
    expect(phone.locator(".offline")).to_be_hidden()
    for name in ("proven", "milk", "tea"):
        phone.get_by_label(f"Choose {name}").tap()
    expect(trials).to_contain_text("The work of broken fails by itself.")
    check_view(phone)
    check_small_screens(phone)
    button(phone, "Land 3 together").tap()
    phone.get_by_label("Send a conflict or a failing test back").uncheck()
    check_view(phone)
    button(phone, "Land").tap()
    stopped = phone.get_by_role("region", name="tea", exact=True)
    expect(stopped).to_contain_text("Its batch: 2 of 3 landed.")
    assert yard.git("ls-tree", "--name-only", "main", "go.sum", "milk", "tea") == "go.sum\nmilk"
    expect(ready).to_contain_text("Out of date: tests fail")

    yard.client.update_repo_config(yard.repo, {"test": None})
    yard.start_with("late", {"late": "1\n"})
    phone.get_by_label("Choose late").tap()
    button(phone, "Land it").tap()
    expect(phone.get_by_role("dialog")).to_contain_text("repo · main has no test command")
