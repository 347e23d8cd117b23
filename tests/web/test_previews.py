"""What the dashboard says before an agent starts, and before its work lands."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness import eventually
from tests.web.browser import button, check_small_screens, check_view
from tests.web.test_changes import finished


def test_start_warnings_are_those_of_the_chosen_repo_and_base(shepherd, visit):
    slow = shepherd.trusted_repo("slow", {"slow.txt": "a\n"})
    (slow / "slow.txt").write_text("b\n")
    (shepherd.repo / "<b>.txt").touch()
    shepherd.git(shepherd.repo, "tag", "v1")
    page, held = visit("/new", service_workers="block"), []
    warnings = page.get_by_role("list", name="Warnings")
    page.route("**/api/repos/warnings?*slow", lambda route: held.append(route))

    page.get_by_label("Repo", exact=True).fill(str(slow))
    eventually(lambda: page.title() and held)  # Playwright takes in events only during a call.
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    expect(warnings).to_contain_text("uncommitted changes to <b>.txt")
    with page.expect_request_finished(lambda request: request.url.endswith("slow")):
        held[0].continue_()

    check_view(page)
    assert "<b>.txt" in warnings.inner_text()
    page.get_by_label("Start from branch").fill("v1")
    expect(warnings).to_contain_text("v1 is not a local branch")


@pytest.mark.extended
def test_work_without_a_base_lands_on_a_chosen_branch_with_an_edited_message(shepherd, visit):
    session = finished(shepherd, {"a": "a\n"}, "echo b > a; git commit -qam 'Bake rye'")
    repo = Path(session["repoPath"])
    shepherd.git(repo, "branch", "--move", "main", "trunk")
    for branch in ("shepherd/other", "shepherd-old", "spelt"):
        shepherd.git(repo, "branch", branch)
    page = visit(f"/agents/{session['id']}/changes", "phone")
    dialog, message = page.get_by_role("dialog"), page.get_by_label("Commit message")

    button(page, "Land on main").tap()
    button(page, "Land").tap()
    assert shepherd.client.landings() == []
    expect(page.get_by_label("Target branch").locator("option")).to_have_text(
        ["Choose a branch", "trunk", "spelt", "shepherd-old", "shepherd/other"]
    )
    page.get_by_label("Target branch").select_option("trunk")
    expect(dialog.get_by_role("list", name="Warnings")).to_contain_text("lands untested")
    proposed = shepherd.client.preview_landing(session["id"], onto="trunk")["message"]
    assert proposed.startswith("Bake rye\n")
    expect(message).to_have_value(proposed)
    check_view(page)
    check_small_screens(page)

    message.fill("Bake more rye")
    shepherd.client.update_repo_config(repo, {"test": "grep b a"})
    page.reload()
    button(page, "Land on main").tap()
    expect(dialog.locator("pre")).to_have_text("grep b a")
    expect(dialog).not_to_contain_text("lands untested")
    page.get_by_label("Method").select_option("Merge commit")
    expect(dialog).to_contain_text("lands with a merge commit")
    expect(message).to_have_value("Bake more rye")
    button(page, "Land").tap()

    expect(page.get_by_role("region", name="Landing", exact=True)).to_contain_text("Merged as")
    assert shepherd.git(repo, "log", "-1", "--format=%B", "trunk") == "Bake more rye"
