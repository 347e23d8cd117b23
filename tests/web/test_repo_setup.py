"""Setting up a repo that has no commands: the proposal, its trial and the written files."""

import tomllib

import pytest
from playwright.sync_api import expect

from tests.harness import eventually, spare_port
from tests.web.browser import button, check_small_screens, check_view

SETUP, TEST = "Command that prepares a workspace", "Command that tests the work"


def trial_on(page):
    return page.get_by_role("region", name="Trial")


def test_a_proposal_is_tried_and_written_and_applies_once_committed(shepherd, visit):
    repo = shepherd.trusted_repo("bakery", {"Makefile": "test:\n", ".gitignore": ".env\n"})
    (repo / ".env").write_text("OVEN=<b>hot</b>\n")
    page = visit("/new")
    page.get_by_label("Repo", exact=True).fill(str(repo))
    page.get_by_role("link", name="Set it up").click()
    expect(page.get_by_label(TEST)).to_have_value("make test")
    expect(page.get_by_label("Ignored files")).to_have_value(".env")
    assert shepherd.http("GET", f"/api/repos/setup/trial?repo={repo}").status_code == 404

    test = f"{shepherd.gate_by_path('test')}; cat .env"
    page.get_by_label(SETUP).fill("touch crumbs")
    page.get_by_label(TEST).fill(test)
    button(page, "Try it").dblclick()
    expect(trial_on(page)).to_contain_text("Running test…")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.reload()
    expect(button(page, "Write it")).to_be_disabled()
    phone = visit(f"/settings/repo?repo={repo}", "phone")
    button(phone, "Show the running trial").tap()
    expect(phone.get_by_label(TEST)).to_have_value(test)
    shepherd.open_gate("test")
    expect(trial_on(phone)).to_contain_text("would land with each agent's work: crumbs.")
    check_small_screens(phone)
    expect(trial_on(page).locator("pre")).to_have_text("OVEN=<b>hot</b>")
    expect(button(page, "Write it")).to_be_enabled()
    check_view(page)

    page.get_by_label(SETUP).fill("true")
    expect(trial_on(page)).to_contain_text("Out of date")
    assert shepherd.git(repo, "status", "--porcelain") == ""
    button(page, "Write it untried").click()
    expect(page.get_by_text("Wrote .shepherd.toml and .worktreeinclude")).to_be_visible()
    assert tomllib.loads((repo / ".shepherd.toml").read_text()) == {"setup": "true", "test": test}
    page.reload()
    expect(page.get_by_text("apply once you commit them")).to_be_visible()
    expect(page.get_by_text("&& git commit .shepherd.toml .worktreeinclude")).to_be_visible()
    in_form = page.get_by_label("Test command")
    expect(in_form).to_have_accessible_description("In effect: not set (default)")

    shepherd.git(repo, "add", ".")
    shepherd.git(repo, "commit", "--message", "Set up")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(in_form).to_have_accessible_description(f"In effect: {test} (.shepherd.toml)")
    expect(page.get_by_role("region", name="Set-up")).to_have_count(0)
    in_form.fill("make")
    button(page, "Save").click()
    expect(in_form).to_have_accessible_description("In effect: make (yours)")


@pytest.mark.extended
def test_a_trial_that_fails_or_is_cut_short_keeps_the_commands(stage, visit):
    shepherd = stage.serve(SHEPHERD_PORT=str(spare_port()), SHEPHERD_AGENT_INGRESS_PORT="0")
    page = visit(f"/settings/repo?repo={shepherd.repo}")
    button(page, "Set up this repo").click()
    expect(page.get_by_text("it cannot propose commands")).to_be_visible()
    expect(button(page, "Try it")).to_be_disabled()

    page.get_by_label(TEST).fill("echo burnt; exit 3")
    page.reload()
    button(page, "Try it").click()
    expect(trial_on(page)).to_contain_text("test failed with exit code 3.")
    expect(trial_on(page).locator("pre")).to_have_text("burnt")
    expect(button(page, "Write it anyway")).to_be_enabled()

    endless = shepherd.gate_by_path("never")
    page.get_by_label(TEST).fill(endless)
    button(page, "Try it").click()
    expect(trial_on(page)).to_contain_text("Running test…")
    button(trial_on(page), "Cancel").click()
    expect(trial_on(page)).to_contain_text("It was cancelled.")
    eventually(lambda: shepherd.git(shepherd.repo, "worktree", "list").count("\n"), equals=0)

    button(page, "Try it").click()
    expect(trial_on(page)).to_contain_text("Running test…")
    shepherd.crash()
    shepherd.serve()
    expect(trial_on(page)).to_contain_text("The server restarted before it ended.")
    expect(page.get_by_label(TEST)).to_have_value(endless)
    assert shepherd.git(shepherd.repo, "status", "--porcelain") == ""


@pytest.mark.extended
def test_a_page_that_was_left_open_shows_the_latest_trial(shepherd, visit):
    def try_elsewhere(test, outcome):
        path = f"/api/repos/setup/trial?repo={shepherd.repo}"
        shepherd.http("POST", path, json={"test": test})
        eventually(lambda: shepherd.http("GET", path).json()["state"], equals=outcome)

    try_elsewhere("exit 3", "failed")
    phone = visit("/settings", "phone")
    with phone.expect_response("**/api/repos/setup/trial?*"):
        phone.goto(f"/settings/repo?repo={shepherd.repo}")
    try_elsewhere("true", "passed")

    button(phone, "Set up this repo").tap()
    assert phone.get_by_label(TEST).input_value() == "true"
    expect(trial_on(phone)).to_contain_text("Passed")
    expect(button(phone, "Write it")).to_be_enabled()

    try_elsewhere("exit 4", "failed")
    expect(phone.get_by_label(TEST)).to_have_value("exit 4")
