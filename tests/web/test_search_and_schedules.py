"""Search in the palette, and the page of schedules."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.browser import button, check_small_screens, check_view


@pytest.mark.extended(unless=["phone"])
def test_a_hit_in_the_palette_opens_an_archived_session(shepherd, visit, size):
    session = shepherd.client.create_external_session("old")
    for number in range(40):
        shepherd.post_hook(session, "UserPromptSubmit", prompt=f"Count {number} yaks")
    shepherd.post_hook(session, "Stop", last_assistant_message="I fed the <b>zebras</b> today.")
    shepherd.client.archive(session["id"])
    page = visit("/agents", size)
    button(page, "Search history").click()
    field = page.get_by_role("dialog").get_by_role("combobox")

    field.fill('"zebra')
    expect(page.get_by_text("a quote that is not closed")).to_be_visible()
    hit = page.get_by_role("dialog").get_by_role("option")
    field.fill("old")
    expect(hit.first).to_contain_text(re.compile("^old.*Archived"))
    field.fill("yaks")
    expect(page.get_by_text("There are older hits too")).to_be_visible()
    expect(hit).to_have_count(20)
    field.fill("zebra")
    expect(hit).to_contain_text(re.compile("old.*answer.*archived.*I fed the <b>zebras</b>"))
    expect(hit.locator("strong")).to_have_text("zebras")
    check_view(page)
    hit.click()

    expect(page).to_have_url(re.compile(f"/agents/{session['id']}/"))
    expect(page.get_by_role("heading", name="old")).to_be_visible()
    expect(page.locator(".step[open]")).to_contain_text("I fed the")
    expect(page.locator(".step[open] summary")).to_be_in_viewport()


@pytest.mark.extended(unless=["phone"])
def test_a_schedule_is_added_edited_run_and_deleted(shepherd, visit, size):
    client = shepherd.client
    client.pause_backlog()
    page = visit("/backlog", size, timezone_id="Asia/Tokyo")
    page.get_by_role("link", name="Schedules").click()
    page.get_by_role("link", name="Add a schedule").click()
    page.get_by_label("The task").fill("Tidy up")
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    page.get_by_label("Model").fill("haiku")
    page.get_by_label("Cron expression").fill("daily")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("five fields")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_label("Cron expression").fill("0 9 29 2 *")
    button(page, "Save the schedule").click()
    row = page.get_by_role("article", name="Tidy up")
    expect(row).to_contain_text(re.compile(r"At 09:00 on February 29.*Asia/Tokyo.*Next run"))

    row.get_by_role("link", name="Edit").click()
    page.get_by_label("The task").fill("Something else")
    button(page, "Cancel").click()
    row.get_by_role("link", name="Edit").click()
    page.get_by_label("Model").clear()
    page.get_by_label("Cron expression").fill("0 8 29 2 *")
    (schedule,) = client.schedules()
    client.change_schedule(schedule["id"], effort="low", priority=3)  # As from another tab.
    page.reload()
    expect(page.get_by_label("Cron expression")).to_have_value("0 8 29 2 *")
    check_small_screens(page)
    button(page, "Save the schedule").click()
    expect(row).to_contain_text("At 08:00")
    assert client.schedules()[0]["options"] == {"effort": "low", "priority": 3}

    button(row, "Pause").click()
    expect(row).to_contain_text("Paused")
    button(row, "Run now").click()
    expect(row).to_contain_text("Waiting")
    check_view(page)
    check_small_screens(page)
    client.cancel_task(client.tasks()[0]["id"])
    expect(row).to_contain_text("Cancelled")
    button(row, "Delete").click()
    button(page, "Delete the schedule").click()
    expect(page.get_by_text("Repeat a task at set times")).to_be_visible()
