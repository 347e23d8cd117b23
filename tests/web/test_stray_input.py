"""Keys and clicks that were meant for something else."""

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import ask, question
from tests.harness import eventually
from tests.web.browser import asking, button, card, check_view

# Every change that the page asks of the server is noted, and held back.
WATCH_WRITES = """() => {
  window.writes = [];
  const Original = window.Request;
  window.Request = class extends Original {
    constructor(url, options) {
      const isWrite = options?.method && options.method !== "GET" && !/sign-in/.test(url);
      if (isWrite) writes.push(`${options.method} ${url}`);
      super(isWrite ? "/api/held-back" : url, options);
    }
  };
}"""
SENTENCES = (
    "just wait",
    "ja\n",
    "js \n",
    "jd",
    "j1\n",
    "jreally\n",
    "jecho\n",
    "a.a \n",
    "jx jr jp",
)


@pytest.fixture
def watch(visit):
    return lambda path="/", size="desk": visit(path, size, script=f"({WATCH_WRITES})()")


def writes(page):
    return page.evaluate("writes")


def ready(control):
    expect(control).to_have_attribute("aria-disabled", "false")


def permission(shepherd):
    asking(shepherd, "agent", command="rm README.md")
    return "/", "Allow"


def one_question(shepherd):
    asking(shepherd, "agent", "AskUserQuestion", **ask(question("Drop?", {"Yes": ""}))["input"])
    return "/", "Yes"


def steps_on_its_page(shepherd):
    session = shepherd.client.create_external_session("agent")
    shepherd.client.write_queue(session["id"], [{"title": "Drop the table"}])
    return f"/agents/{session['id']}/usage", "Approve"


def a_task(shepherd):
    shepherd.client.pause_backlog()
    shepherd.client.add_task(shepherd.repo, "Tidy")
    return "/backlog", None


@pytest.mark.parametrize("scene", [permission, one_question, steps_on_its_page, a_task])
@pytest.mark.extended(unless=["permission"])
def test_words_typed_while_no_field_has_the_focus_change_nothing(shepherd, watch, scene):
    path, yes = scene(shepherd)
    page = watch(path)

    for sentence in SENTENCES:
        ready(button(page, yes)) if yes else page.locator(".task").wait_for()
        page.keyboard.type(sentence)
        assert writes(page) == [], sentence
        for cancel in button(page, "Cancel").all():
            cancel.click()
        page.keyboard.press("Escape")
        page.evaluate("document.activeElement.blur()")


def test_typing_on_after_a_reason_box_has_closed_answers_no_other_card(shepherd, watch):
    first = asking(shepherd, "first", command="ls")
    asking(shepherd, "second", command="rm README.md")
    page = watch()
    button(card(page, "first"), "Deny with a reason…").click()
    page.keyboard.type("Please ")

    shepherd.post_hook(first, "PostToolUse", tool_name="Bash")
    expect(card(page, "first")).to_have_count(0)
    ready(button(card(page, "second"), "Allow"))
    page.keyboard.type("just wait a second\t\t \n")

    assert writes(page) == []


def test_a_word_that_starts_with_t_does_not_reach_the_terminal(shepherd, visit):
    session = shepherd.reaches(shepherd.start(), "idle/ready")
    page = visit(f"/agents/{session['id']}")
    terminal = page.get_by_role("region", name="Terminal")
    expect(terminal).to_have_attribute("aria-busy", "false")

    page.keyboard.type("thanks\n")
    page.keyboard.press("Escape")
    page.keyboard.press("t")
    page.keyboard.press("Control+Enter")
    page.keyboard.type("meant")

    shepherd.shows(session, "meant")
    assert "hanks" not in shepherd.screen(session)


def test_a_key_selects_an_answer_and_control_enter_gives_it(shepherd, watch):
    first = asking(shepherd, "first", command="ls")
    page = watch()
    ready(button(page, "Allow"))

    page.keyboard.type("ja")
    expect(page.locator(".selection-hint")).to_contain_text("Allow")
    check_view(page)
    page.keyboard.press("Escape")
    page.keyboard.press("Control+Enter")
    page.keyboard.type("a")
    shepherd.post_hook(first, "PostToolUse", tool_name="Bash")
    shepherd.post_hook(first, "PermissionRequest", tool_name="Bash", tool_input={"command": "rm"})
    expect(page.locator("article pre")).to_have_text("rm")
    ready(button(page, "Allow"))
    page.keyboard.press("Control+Enter")
    assert writes(page) == []

    page.keyboard.type("jd")
    page.keyboard.press("Control+Enter")
    request = shepherd.request_of(first)
    eventually(lambda: writes(page), equals=[f"POST /api/requests/{request['id']}/answer"])


def test_tab_and_enter_still_press_a_button(shepherd, watch):
    asking(shepherd, "agent", command="ls")
    page = watch()
    ready(button(page, "Allow"))

    for key in ("j", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    assert len(eventually(lambda: writes(page))) == 1


# It clicks in the frame in which the page first draws a change, as a finger on its way would.
CLICK_ON_CHANGE = """([trigger, name]) => {
  window.clicked = false;
  new MutationObserver((_, observer) => {
    if (!document.body.textContent.includes(trigger)) return;
    observer.disconnect();
    setTimeout(() => requestAnimationFrame(() => {
      document.querySelector(`article[aria-label^="${name}"] button.primary`).click();
      window.clicked = true;
    }));
  }).observe(document.body, {childList: true, subtree: true, characterData: true});
}"""


def test_a_card_that_has_just_appeared_takes_no_click(shepherd, watch):
    shepherd.client.create_external_session("idle")
    page = watch()
    page.evaluate(CLICK_ON_CHANGE, ["Run a command", "sudden"])

    asking(shepherd, "sudden", command="rm README.md")

    eventually(lambda: page.evaluate("clicked"))
    assert writes(page) == []


def test_a_card_that_has_just_been_pushed_aside_takes_no_click(shepherd, watch):
    asking(shepherd, "steady", command="rm README.md")
    page = watch()
    ready(button(page, "Allow"))
    page.evaluate(CLICK_ON_CHANGE, ["Offline", "steady"])

    shepherd.crash()  # A banner appears above the cards.

    eventually(lambda: page.evaluate("clicked"))
    assert writes(page) == []
