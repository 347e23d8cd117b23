"""The build queue, with the real CLI."""

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import script
from tests.harness import eventually
from tests.plans.test_step_edits import agent_writes
from tests.queue_calls import queue_write
from tests.web.browser import button, card, check_view


def queue(shepherd, session):
    found = shepherd.client.call("GET", f"/api/sessions/{session['id']}/queue")
    return found["approved"], [(step["title"], step["status"]) for step in found["steps"]]


def test_steps_are_edited_approved_and_followed(stage, visit):
    shepherd = stage.serve(SHEPHERD_KEEP_GOING_MAX="0")
    page = visit("/new")
    page.get_by_label("Prompt", exact=True).fill(script(queue_write("Parse", "Test", "Gold-plate")))
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    page.get_by_label("Name").fill("builder")
    page.get_by_label("Approve its steps first").select_option("Yes")
    page.get_by_label("Keep going").select_option("Yes")
    page.get_by_label("Permission mode").select_option("Ask first")
    button(page, "Start agent").click()
    page.get_by_role("link", name="Steps").click()
    [session] = shepherd.client.sessions()
    phone = visit(size="phone")
    shown = card(phone, "builder")

    button(shown, "Edit the steps").tap()
    button(shown, "Remove step 3").tap()
    button(shown, "Move step 2 up").tap()
    button(shown, "Add a step").tap()
    shown.get_by_label("Step 3", exact=True).fill("Document")
    shown.get_by_label("Details of step 3").fill("Mention the marmoset.")
    check_view(phone)
    button(shown, "Save and approve").tap()

    eventually(lambda: shepherd.model_heard("Mention the marmoset."))
    pending = [(title, "pending") for title in ("Test", "Parse", "Document")]
    assert queue(shepherd, session) == (True, pending)
    expect(shown).to_contain_text("Stopped with 3 steps left")
    page.get_by_label("Status of Test").select_option("Done")
    expect(page.get_by_text("1 of 3 done")).to_be_visible()
    expect(phone.get_by_role("link", name="1/3 steps")).to_be_visible()
    check_view(page)
    button(shown, "Go on").tap()
    eventually(lambda: shepherd.model_heard("Go on with your steps."))


def test_steps_that_are_rewritten_ask_again_and_stay_text(shepherd, visit):
    session = shepherd.client.create_external_session("planner")
    path = f"/api/sessions/{session['id']}/queue"
    shepherd.client.call("PUT", path, {"steps": [{"title": "Read"}]})
    shown = card(visit(), "planner")
    button(shown, "Approve").click()
    expect(shown).to_have_count(0)

    shepherd.client.call("PUT", path, {"steps": [{"title": "<b>Push</b>", "detail": "\u202eit"}]})

    expect(shown.get_by_role("listitem")).to_have_text("<b>Push</b>‹U+202E›it")
    button(shown, "Reject").click()
    expect(shown).to_have_count(0)
    assert queue(shepherd, session) == (False, [("<b>Push</b>", "pending")])


def test_the_card_cannot_approve_the_unedited_steps_while_they_are_being_edited(shepherd, visit):
    session = shepherd.client.create_external_session("planner")
    agent_writes(shepherd, session, "Read", "Drop the table")
    page = visit(f"/agents/{session['id']}/steps")
    expect(button(card(page, "planner"), "Approve")).to_be_visible()

    button(page, "Edit").click()
    button(page, "Remove step 2").click()

    assert button(page, "Approve").count() == 0
    page.get_by_role("link", name="Timeline").click()  # The edit moves to the card.
    button(card(page, "planner"), "Save and approve").click()
    eventually(lambda: queue(shepherd, session), equals=(True, [("Read", "pending")]))


@pytest.mark.extended(unless=["desk"])
def test_a_rewrite_under_an_open_editor_is_shown_as_a_conflict(shepherd, visit, size):
    session = shepherd.client.create_external_session("planner")
    agent_writes(shepherd, session, "Read", "Drop the table")
    page = visit(size=size)
    button(page, "Edit the steps").click()
    page.get_by_label("Step 1", exact=True).fill("Read twice")

    agent_writes(shepherd, session, "Read", "Back up", "Drop the table")

    expect(page.locator(".step-title")).to_have_text(["Read", "Back up", "Drop the table"])
    assert "changed while you were editing" in card(page, "planner").inner_text()
    expect(page.get_by_label("Step 1", exact=True)).to_have_value("Read twice")
    expect(button(page, "Save and approve")).to_be_disabled()
    check_view(page)
    button(page, "Keep my version").click()
    button(page, "Save and approve").click()
    mine = [("Read twice", "pending"), ("Drop the table", "pending")]
    eventually(lambda: queue(shepherd, session), equals=(True, mine))


def test_an_agent_that_waits_for_approval_is_not_shown_as_finished(shepherd, visit):
    session = shepherd.client.create_external_session("planner")
    agent_writes(shepherd, session, "Read")
    shepherd.post_hook(session, "Stop")
    page = visit(f"/agents/{session['id']}/steps")
    status = page.locator(".agent-header .status")

    assert (status.inner_text(), status.get_attribute("class")) == (
        "Needs approval",
        "status tone-blocked",
    )
    button(page, "Reject").click()
    expect(status).to_have_text("Steps not approved")
    button(page, "Approve").click()
    expect(status).to_have_text("Finished")
