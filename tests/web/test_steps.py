"""The build queue, with the real CLI."""

from playwright.sync_api import expect

from shepherd.demo.scripted_model import queue_write, script
from tests.harness import eventually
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
