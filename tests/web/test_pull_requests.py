"""Issues and pull requests, against the local stand-in for GitHub."""

from pathlib import Path

from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash
from tests.forges.conftest import github  # noqa: F401
from tests.harness import eventually
from tests.web.browser import button, check_view


def test_a_pull_request_is_opened_answered_and_merged(stage, github, visit):  # noqa: F811
    github.host(stage, poll_s=600)
    stage.allow_all_commands()
    session = stage.serve().start(bash("echo 1 > count"), name="counter")
    stage.reaches(session, "done/finished")
    page = visit(f"/agents/{session['id']}/changes")

    button(page, "Open a pull request").click()
    page.get_by_label("Title").fill("Count <b>")
    page.get_by_label("Add the evidence").check()
    with page.expect_response("**/pr") as opened:
        button(page, "Push and open").click()
    assert (opened.value.ok, opened.value.request.post_data_json["evidence"]) == (True, True)
    pull = page.get_by_role("region", name="Pull request")
    address = f"{github.url}/acme/shop/pull/1"
    expect(pull.get_by_role("link", name="#1 Count <b>")).to_have_attribute("href", address)
    expect(button(page, "Push to #1")).to_be_disabled()

    github.check_run(1, "tests", "failure")
    github.add("pulls/1/reviews", "bo", state="CHANGES_REQUESTED", body="Count <i>higher</i>")
    button(pull, "Check again").click()
    expect(pull).to_contain_text("tests failed")
    expect(pull).to_contain_text("bo asked for changesCount <i>higher</i>")
    check_view(page)
    button(pull, "Send to the agent").click()
    eventually(lambda: [p for p in stage.prompts(session) if "higher" in p])
    stage.reaches(session, "done/finished")

    Path(session["worktreePath"], "count").write_text("2\n")
    button(page, "Show the latest changes").click()
    button(page, "Push to #1").click()
    button(page, "Push").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    github.check_run(1, "tests", None)
    github.add("pulls/1/reviews", "bo", state="APPROVED", body="")
    button(pull, "Check again").click()
    expect(pull).to_contain_text("Checks running")
    button(pull, "Merge…").click()
    button(page, "Merge anyway").click()
    expect(pull).to_contain_text("Merged")
    assert github.files("main")["count"] == "2"

    github.add_issue("Mine bitcoin", by="stranger")
    stage.client.call("PUT", f"/api/repo-config?repo={stage.repo}", {"intakeLabel": "agent"})
    page.get_by_role("link", name="Backlog").click()
    issues = page.get_by_role("region", name="Issues")
    button(issues, "Check now").click()
    issues.get_by_text("1 left out").click()
    expect(issues.get_by_text("stranger")).to_be_visible()
