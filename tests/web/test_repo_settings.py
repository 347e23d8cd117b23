"""A repo's settings, changed from the dashboard and from elsewhere at the same time."""

from playwright.sync_api import expect

from tests.harness import eventually
from tests.web.browser import button


def own_values(shepherd):
    values = shepherd.client.repo_config(shepherd.repo)
    return {key: value for key, value in values.items() if value is not None}


def test_a_save_writes_only_what_was_edited_since_the_last_one(shepherd, visit):
    shepherd.cli("repo-config", "review_model=haiku")
    page = visit(f"/settings/repo?repo={shepherd.repo}")
    page.get_by_label("Test command").fill("make old")
    button(page, "Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    shepherd.cli("repo-config", "test=make new", "max_agents=2")

    page.get_by_label("Reviewer's model").fill("")
    page.get_by_label("Remote").fill("upstream")
    page.get_by_label("Allowed hosts").fill("example.org, *.example.com")
    button(page, "Save").click()

    wanted = {"test": "make new", "maxAgents": 2, "remote": "upstream"}
    wanted["allowedHosts"] = ["example.org", "*.example.com"]
    eventually(lambda: own_values(shepherd), equals=wanted)
    expect(page.get_by_label("Test command")).to_have_value("make new")


def test_warm_workspaces_are_turned_on_and_followed(shepherd, visit):
    page = visit(f"/settings/repo?repo={shepherd.repo}/")
    page.get_by_label("Setup command").fill("echo no compiler; exit 3")
    page.get_by_label("Workspaces to keep ready").fill("1")
    button(page, "Save").click()
    expect(page.get_by_text("None is prepared.")).to_be_visible()
    shepherd.start()
    listed = page.get_by_role("list", name="Warm workspaces")
    expect(listed).to_contain_text("Its last output was: no compiler")
    expect(listed).to_contain_text("Failed")


def test_a_change_made_while_a_save_is_on_its_way_is_kept(shepherd, visit):
    page = visit(f"/settings/repo?repo={shepherd.repo}", service_workers="block")
    page.get_by_label("Test command").fill("make")
    writes = []

    def hold_writes(route):
        return route.fallback() if route.request.method == "GET" else writes.append(route)

    page.route("**/api/repo-config?*", hold_writes)
    button(page, "Save").click()
    eventually(lambda: page.title() and writes)  # Playwright takes in events only during a call.

    shepherd.cli("repo-config", "sandbox_profile=autonomous")
    page.get_by_label("Test command").fill("make test")
    writes[0].continue_()

    expect(page.get_by_text("Saved.")).to_be_visible()
    assert own_values(shepherd) == {"test": "make", "sandboxProfile": "autonomous"}
    expect(page.get_by_label("Test command")).to_have_value("make test")
