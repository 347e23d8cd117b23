"""The backlog and what it costs, with the real CLI."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import subagent
from tests.web.browser import button, check_small_screens, check_view

DIAMOND = """Some day:

- [x] Plan
- [ ] Schema
- [ ] Server (after 2)
- [ ] Client (after 2)
- [ ] Release (after 3, 4)
"""


def task(page, title):
    return page.get_by_role("listitem").filter(has=page.get_by_text(title, exact=True))


def titles(page):
    return page.locator(".task-open > :first-child")


def test_a_checklist_is_drawn_rearranged_and_run(shepherd, visit):
    page = visit("/backlog")
    button(page, "Pause the backlog").click()
    expect(page.get_by_text("The backlog is paused.")).to_be_visible()
    page.get_by_role("link", name="Add tasks").click()
    page.get_by_label("A task, or a checklist").fill(DIAMOND)
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    button(page, "Add tasks").click()
    expect(page.get_by_text("Added 4 tasks. Left out 1 line: Some day:")).to_be_visible()
    expect(task(page, "Release")).to_contain_text("After Server, Client")
    expect(page.locator(".dependencies path")).to_have_count(4)

    button(task(page, "Client"), "Cancel task").dblclick(delay=150)
    button(page, "Undo").click()
    expect(titles(page)).to_have_text(["Schema", "Server", "Client", "Release"])
    expect(task(page, "Release")).to_contain_text("After Server, Client")

    task(page, "Server").focus()
    page.keyboard.press("]")
    expect(titles(page)).to_have_text(["Schema", "Client", "Server", "Release"])
    page.keyboard.press("x")
    page.keyboard.press("Control+Enter")
    expect(task(page, "Release")).to_contain_text(re.compile('"Server".*was cancelled.*Held'))
    task(page, "Client").focus()
    page.keyboard.press("p")
    page.keyboard.press("Control+Enter")
    expect(task(page, "Client")).to_contain_text("Paused")

    titles(page).first.click()
    page.get_by_label("Find a task to wait for").fill("rel")
    button(page.get_by_role("dialog"), "Release").click()
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("dependency cycle")
    check_view(page)
    button(page, "Stop waiting for Release").click()
    page.get_by_label("Prompt").fill("Tables\nUse plain SQL.")
    button(page, "Save").click()

    button(page, "Resume the backlog").click()
    button(page, "Done 1").click()
    expect(titles(page)).to_have_text(["Tables"])
    assert shepherd.model_heard("Use plain SQL.")
    button(page, "Cancelled 1").click()
    button(task(page, "Server"), "Retry").click()
    button(page, "Done 2").click()
    task(page, "Server").get_by_role("link", name="Its agent").click()
    expect(page.locator(".agent-header")).to_contain_text("Finished")


@pytest.mark.extended
def test_ten_thousand_tasks_make_a_small_page_on_a_phone(shepherd, visit):
    shepherd.client.call("POST", "/api/backlog/pause")
    text = "".join(f"- [ ] Task {n:05} (after {max(n - 2, 1)})\n" for n in range(2, 10_001))
    checklist = {"text": f"- [ ] First\n{text}", "repoPath": str(shepherd.repo)}
    shepherd.client.call("POST", "/api/backlog/checklist", checklist)
    page = visit("/backlog", "phone")
    expect(button(page, "Show more (9,900 left)")).to_be_visible()
    assert page.locator("*").count() < 5_000

    page.get_by_label("Search tasks").fill("0999")
    check_view(page)
    button(task(page, "Task 09999"), "Move up").tap()
    expect(titles(page).last).to_have_text("Task 09998")
    check_small_screens(page)
    page.get_by_text("Task 09999").tap(position={"x": 5, "y": 5})
    button(page, "Move to the front").tap()

    expect(titles(page).first).to_have_text("Task 09999")


@pytest.mark.extended
def test_usage_shows_limits_subagents_and_what_has_no_price(stage, visit):
    prices = json.dumps({"listed": {"input": 1, "output": 10}})
    shepherd = stage.as_a_subscriber().serve(SHEPHERD_PRICES=prices)
    page = visit("/usage")
    expect(page.get_by_text("No tokens were used in 30 days")).to_be_visible()
    window = {"status": "allowed", "5h-utilization": "0.85", "5h-reset": int(time.time()) + 3_600}
    headers = {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in window.items()}
    costly = {"usage": {"output_tokens": 200_000}, "say": "Done."}
    priced = shepherd.start(subagent("Count sheep", costly), name="priced", model="listed")
    unpriced = shepherd.start({"say": "Hi.", "headers": headers}, name="odd", model="home-made")
    for session in (priced, unpriced):
        shepherd.reaches(session, "done/finished")

    expect(page.get_by_role("progressbar", name="5-hour limit")).to_have_attribute("value", "85")
    expect(page.get_by_role("row", name="home-made")).to_contain_text("Unpriced")
    expect(page.locator(".figures")).to_contain_text("$2.00 + unpriced")
    expect(page.locator(".column")).not_to_have_count(0)
    page.get_by_label("One day").fill("2020-02-02")
    expect(page.get_by_text("No tokens were used on this day")).to_be_visible()
    page.locator(".column").last.click()
    expect(page.get_by_label("The chosen day").get_by_role("table")).to_have_count(3)
    check_view(page)
    check_small_screens(page)
    page.set_viewport_size({"width": 390, "height": 780})
    check_view(page)
    page.get_by_role("link", name="priced", exact=True).click()
    expect(page.get_by_role("row", name="Count sheep")).to_contain_text("200K")
    check_view(page)
    page.goto("/backlog")
    expect(page.get_by_text("Nothing new starts. 85% of the 5-hour limit")).to_be_visible()
