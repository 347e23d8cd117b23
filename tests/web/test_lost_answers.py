"""The user tries again after the answer to a request was lost on its way back."""

from playwright.sync_api import expect

from tests.harness import eventually
from tests.web.browser import button

NO_ANSWER = "The server did not answer"


def lose_answers(page, pattern):
    def forward_and_drop(route):
        if route.request.method != "POST":
            return route.fallback()
        assert route.fetch().ok
        return route.abort()

    page.route(pattern, forward_and_drop)


def test_start_and_send_take_effect_once_when_they_are_tried_again(shepherd, visit):
    page = visit("/new", service_workers="block")
    page.get_by_role("textbox", name="Prompt").fill("Say hello.")
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    start = page.get_by_role("button", name="Start agent")
    lose_answers(page, "**/api/sessions")
    start.click()
    expect(page.get_by_text(NO_ANSWER)).to_be_visible()
    page.unroute_all()

    page.reload()
    start.click()

    message = page.get_by_label("Message", exact=True)
    message.fill("Go on")
    (session,) = shepherd.client.sessions()
    button(page, "Dismiss").click()
    lose_answers(page, "**/reply")
    button(page, "Send").click()
    expect(page.get_by_text(NO_ANSWER)).to_be_visible()
    page.unroute_all()

    button(page, "Send").click()

    expect(message).to_have_value("")
    expect(page.get_by_text("Your earlier try had arrived")).to_be_visible()
    assert len(shepherd.client.messages(session["id"])) == 1
    message.fill("Go on")  # Once it is confirmed, the same words are a new message.
    button(page, "Send").click()
    eventually(lambda: len(shepherd.client.messages(session["id"])), equals=2)
