"""What the dashboard says of another branch, a landing that waits and one that was undone."""

import pytest
from playwright.sync_api import expect

from tests.web.browser import button, card, check_view
from tests.web.test_changes import file, finished


def test_work_from_another_branch_lands_only_with_a_tick(shepherd, visit):
    session = finished(shepherd, {"a": "a\n"}, "git switch -qc side; echo b > b")
    page = visit(f"/agents/{session['id']}/changes", "phone")
    expect(page.locator(".agent-header")).to_contain_text("On side")
    check_view(page)

    button(page, "Land on main").tap()
    button(page, "Land").tap()

    expect(page.get_by_role("dialog")).to_contain_text("not on its own branch shepherd/baker")
    check_view(page)
    assert shepherd.client.landings() == []
    page.get_by_label("Take the work from side").check()
    button(page, "Land").tap()
    expect(page.get_by_role("region", name="Landing", exact=True)).to_contain_text("Squashed as")


@pytest.mark.extended
def test_a_waiting_landing_needs_you_and_an_undone_one_is_ready_again(shepherd, visit):
    session = finished(shepherd, {"a": "a\n"}, "echo b > a")
    repo = shepherd.folder / "bakery"
    (repo / "a").write_text("Not committed\n")
    shepherd.client.land(session["id"])
    home = visit()

    expect(card(home, "baker")).to_contain_text("has uncommitted changes to a")
    shepherd.git(repo, "checkout", "--quiet", "a")
    expect(home.get_by_text("Nothing needs you")).to_be_visible()
    page = visit(f"/agents/{session['id']}/changes")
    expect(page.get_by_role("region", name="Landing", exact=True)).to_contain_text("Squashed as")

    shepherd.git(repo, "reset", "--quiet", "--keep", "HEAD~1")

    expect(home.get_by_role("region", name="Ready for review")).to_contain_text("Landing undone")
    expect(file(page, "a")).to_be_visible()
    expect(button(page, "Land on main")).to_be_enabled()

    shepherd.client.archive(session["id"])
    expect(page.get_by_text("Restore it to land its work")).to_be_visible()
    queue = visit("/landings")
    expect(queue.get_by_role("region", name="Not landed yet")).to_contain_text("baker")


@pytest.mark.extended
def test_a_repo_that_has_moved_shows_on_the_row_and_the_diff_returns_with_it(shepherd, visit):
    session = finished(shepherd, {"a": "a\n"}, "echo b > a")
    moved = (shepherd.folder / "bakery").rename(shepherd.folder / "moved")
    expect(visit("/agents").locator(".agent-list")).to_contain_text("is gone")
    page = visit(f"/agents/{session['id']}/changes")
    expect(page.locator(".changes")).to_contain_text("is gone")

    shepherd.cli("relocate", cwd=moved)

    expect(file(page, "a")).to_be_visible()
