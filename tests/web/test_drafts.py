"""What is typed but not sent stays through a change of page and a reload."""

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import ask, question
from tests.harness import eventually
from tests.plans.test_step_edits import agent_writes
from tests.web.browser import asking, button, card


def go(page, path):
    page.evaluate("path => history.pushState(null, '', path)", path)


@pytest.mark.extended
def test_cards_and_forms_keep_what_was_typed(shepherd, visit):
    client = shepherd.client
    client.call("POST", "/api/backlog/pause")
    task = client.call("POST", "/api/backlog", {"prompt": "Bake", "repoPath": str(shepherd.repo)})
    remover = asking(shepherd, "remover", command="rm -r src")
    asking(shepherd, "asker", "AskUserQuestion", **ask(question("Which?", {"Rye": ""}))["input"])
    agent_writes(shepherd, client.create_external_session("planner"), "Read")
    forms = {
        f"/backlog?task={task['id']}": ("Prompt", "Bake twice"),
        f"/settings/repo?repo={shepherd.repo}": ("Test command", "make taste"),
    }
    on_cards = {"Reason": "Keep src.", "Your own answer to: Which?": "Oat", "Step 1": "Read twice"}
    page = visit()
    button(card(page, "remover"), "Deny with a reason…").click()
    button(page, "Edit the steps").click()
    for label, text in on_cards.items():
        page.get_by_label(label, exact=True).fill(text)
    for path, (label, text) in forms.items():
        go(page, path)
        page.get_by_role("textbox", name=label).fill(text)

    page.reload()

    for path, (label, text) in forms.items():
        go(page, path)
        expect(page.get_by_role("textbox", name=label)).to_have_value(text)
        button(page, "Discard them").click()
        expect(page.get_by_role("textbox", name=label)).not_to_have_value(text)
    go(page, "/")
    for label, text in on_cards.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
    assert page.evaluate("document.activeElement.tagName") == "BODY"
    button(card(page, "planner"), "Cancel").click()
    button(page, "Undo").click()
    expect(page.get_by_label("Step 1", exact=True)).to_have_value("Read twice")

    client.archive(remover["id"])
    expect(card(page, "remover")).to_have_count(0)
    page.reload()
    eventually(lambda: "Keep src." not in page.evaluate("JSON.stringify(localStorage)"))
