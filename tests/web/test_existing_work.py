"""Starting an agent or a task from work that has already begun."""

import pytest
from playwright.sync_api import expect

from tests.existing_work.earlier import changed, talk_in, write_tool
from tests.forges.github_server import GitHub
from tests.harness import eventually
from tests.web.browser import check_small_screens, check_view

KEEP_BODY = """
const send = fetch;
window.fetch = (request) => {
  if (request.url.endsWith("/api/sessions")) window.sent = request.clone().json();
  return send(request);
};
"""


def bring_in(page, repo, kind):
    page.get_by_label("Repo", exact=True).fill(str(repo))
    page.get_by_label("Existing work").select_option(kind)


def start(page):
    """Return the request's body."""
    with page.expect_response("**/api/sessions"):
        page.get_by_role("button", name="Start agent").dblclick()
    return page.evaluate("window.sent")


@pytest.mark.extended
def test_a_colleagues_branch_gets_the_servers_base_and_sandbox(shepherd, yard, visit):
    yard.git("switch", "--create", "coupons")
    (yard.repo / "cart.py").write_text("cart\n")
    yard.git("add", "cart.py")
    yard.git("commit", "--author", "Bo <bo@example.org>", "--message", "Add a cart")
    yard.git("switch", "main")
    page = visit("/new", "phone", script=KEEP_BODY)

    bring_in(page, yard.repo, "A pull request")
    page.get_by_label("Pull request to bring in").fill("42")
    assert start(page) == {"repoPath": str(yard.repo), "prompt": "", "fromPr": "42"}
    expect(page.get_by_role("alert")).to_contain_text("remote")
    page.get_by_label("Existing work").select_option("A branch")
    page.get_by_label("Branch to bring in").fill("coupons")
    page.reload()
    check_view(page)
    check_small_screens(page)
    assert not {"baseBranch", "sandboxProfile", "fromPr"} & set(start(page))

    page.get_by_role("link", name="Details").tap()
    expect(page.locator(".details")).to_contain_text("The branch coupons")
    [session] = shepherd.client.sessions()
    assert (session["sandboxProfile"], changed(yard, session)) == ("standard", ["cart.py"])


def test_the_form_offers_branches_and_open_pull_requests(stage, visit):
    def offered(label):
        options = "(input) => [...input.list.options].map((each) => [each.value, each.label])"
        return page.get_by_label(label).evaluate(options)

    with GitHub() as github:
        github.host(stage, poll_s=60)
        github.add_pull("coupons", {"cart.py": "cart"})
        stage.serve()
        page = visit("/new")
        bring_in(page, stage.repo, "A branch")
        names = ["main", "origin/coupons", "origin/main"]
        eventually(lambda: [name for name, _ in offered("Branch to bring in")], equals=names)
        page.get_by_label("Existing work").select_option("A pull request")
        eventually(lambda: offered("Pull request to bring in"), equals=[["#1", "Add cart.py"]])


def test_a_conversation_and_uncommitted_changes_are_brought_in(shepherd, yard, visit):
    earlier = talk_in(shepherd, yard.repo, write_tool(yard.repo / "draft.txt", "Draft\n"))
    (yard.repo / ".shepherd.toml").touch()
    page = visit("/new")
    bring_in(page, yard.repo, "An earlier conversation")
    page.get_by_label("Conversation to continue").select_option(earlier)
    start(page)
    expect(page.locator(".details")).to_contain_text(f"The conversation {earlier[:8]}")
    expect(page.locator(".details")).to_contain_text("gets a copy of your changes to")
    assert "draft.txt" in changed(yard, shepherd.client.sessions()[0])

    page.goto("/backlog/add")
    warnings = page.get_by_role("list", name="Warnings").get_by_role("listitem")
    expect(warnings).to_contain_text(["draft.txt", ".shepherd.toml"])
    bring_in(page, yard.repo, "Your uncommitted changes")
    expect(warnings).to_have_text(
        ["Your changes to .shepherd.toml do not apply until you commit them."]
    )
    page.get_by_label("A task").fill("Finish the draft")
    page.get_by_role("button", name="Add tasks").click()
    [task] = eventually(lambda: shepherd.client.call("GET", "/api/backlog"))
    assert task["startedFrom"]["changes"]
