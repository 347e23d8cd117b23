"""Shared cards, rules, sleep, leads and scoped tokens in the dashboard."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.leads.test_leads import tasks_of, tool
from tests.web.browser import button, card, check_small_screens, check_view, press_when_ready

# Acts in the very moment in which a third agent joins the card.
ON_JOINING = """(selector) => new MutationObserver((_, observer) => {
  const card = document.querySelector("article[aria-label^='3 agents']");
  if (!card) return;
  observer.disconnect();
  card.querySelector(selector).click();
}).observe(document.body, {subtree: true, childList: true, attributes: true})"""


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


@pytest.mark.extended(unless=["phone"])
def test_agents_share_a_card_and_one_answer_makes_a_rule(shepherd, visit, size):
    client = shepherd.client
    steps = [bash(command) for command in ("touch a", "touch b", "mkdir c && touch c/d")]
    agents = [shepherd.start(*steps, name=name) for name in ("one", "two")]
    page = visit(size=size)
    button(card(page, "2 agents"), "Deny with a reason…").click()
    page.get_by_label("Reason").fill("Not that file.")
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    expect(page.get_by_role("heading", name="1 card for 2 requests")).to_be_visible()

    page.evaluate(ON_JOINING, "[type=submit]")
    agents.append(late := shepherd.start(*steps, name="late"))
    expect(card(page, "2 agents")).to_contain_text("touch b")
    assert shepherd.request_of(late)["input"]["command"] == "touch a"
    page.evaluate(ON_JOINING, ".primary")
    button(card(page, "late"), "Allow").click()
    shared = card(page, "3 agents")
    expect(button(shared, "Allow all 3")).to_have_attribute("aria-disabled", "false")
    assert [request["input"]["command"] for request in client.requests()] == ["touch b"] * 3
    expect(shared.get_by_role("listitem")).to_have_count(3)
    check_view(page)

    page.route(f"**/{shepherd.request_of(late)['id']}/answer", lambda r: r.abort(), times=1)
    button(shared, "Allow all 3").click()
    expect(card(page, "late").get_by_role("alert")).to_contain_text("reached 2 of 3 requests. late")
    button(card(page, "late"), "Allow").click()
    expect(shared).to_contain_text("mkdir c")

    # Four requests to touch a file were allowed, but two were denied.
    assert client.rule_suggestions() == []
    shared.get_by_role("button", name="Always allow mkdir * +1").click()
    expect(shared.get_by_label("Patterns").locator("li")).to_have_text(
        ["Bash(mkdir *)", "Bash(touch *)"]
    )
    check_view(page)
    check_small_screens(page)
    button(shared, "Edit").click()
    shared.get_by_role("textbox").fill("Bash(ls *)")
    button(shared, "In this repo").click()
    expect(shared.get_by_role("alert")).to_contain_text(re.compile("0 of 3.*do not allow this"))
    shared.get_by_role("textbox").fill("Bash(mkdir *)\nBash(touch c/*)")
    button(shared, "In this repo").click()
    for agent in agents:
        eventually(Path(agent["worktreePath"], "c/d").exists)
    expect(page.locator(".toast")).to_contain_text("Added to your rules")
    assert {(rule["pattern"], rule["repoPath"]) for rule in client.rules()} == {
        ("Bash(mkdir *)", str(shepherd.repo)),
        ("Bash(touch c/*)", str(shepherd.repo)),
    }
    ruled = next(agent for agent in agents if shepherd.events(agent, "Rule"))
    page.goto(f"/agents/{ruled['id']}/timeline")
    page.get_by_text("Rule allowed").click()
    expect(page.locator(".step-payload")).to_contain_text("allowed by the rules Bash(mkdir *)")
    check_view(page)

    # A draft outlasts the oldest request, a group can be split, and a rule is suggested.
    for agent in agents:
        shepherd.reaches(agent, "done/finished")
        shepherd.deliver(agent, script(bash("cp README.md copy")))
    page.goto("/")
    shared.get_by_role("button", name="Always allow").click()
    button(shared, "Edit").click()
    shared.get_by_role("textbox").fill("Bash(cp README.md *)")
    oldest = client.requests()[0]
    client.answer(oldest["id"], decision="allow")
    left = card(page, "2 agents")
    expect(left.get_by_role("textbox")).to_have_value("Bash(cp README.md *)")
    button(left, "Cancel").click()
    button(left, "Answer separately").click()
    second, third = (client.session(each["sessionId"])["name"] for each in client.requests())
    button(card(page, second), "Allow").click()
    expect(card(page, second)).to_have_count(0)
    assert len(client.requests()) == 1
    card(page, third).focus()
    page.keyboard.press("s")
    press_when_ready(page, card(page, third).get_by_role("button", name="Only this exact"), "s")
    page.keyboard.press("Control+Enter")
    link(page, "1 suggested rule").click()
    suggestions = page.get_by_label("Suggestions")
    expect(suggestions).to_contain_text(re.compile(r"Bash\(cp .*would have answered 3"))
    check_view(page)
    button(suggestions, "Add").click()
    expect(suggestions).to_have_count(0)
    expect(page.get_by_label("Your rules").get_by_role("listitem")).to_have_count(3)


@pytest.mark.extended(unless=["phone"])
def test_rules_and_tokens_are_managed_in_settings(shepherd, visit, size):
    client = shepherd.client
    page = visit("/settings", size)
    button(page, "Create a token").click()
    page.get_by_label("Name").fill("<b>ci</b>")
    page.get_by_role("radio", name="Submit").check()
    page.get_by_label("Every repo").uncheck()
    button(page, "Create the token").click()
    expect(page.get_by_role("alert")).to_contain_text("at least one repo")
    page.get_by_label("Another repo").fill(str(shepherd.repo))
    check_view(page)
    button(page, "Create the token").click()
    expect(page.get_by_label("New token")).to_be_in_viewport()
    secret = page.get_by_label("New token").input_value()
    assert shepherd.http("GET", "/api/sessions", token=secret).status_code == 200
    (token,) = client.tokens()
    assert (token["scope"], token["repoPaths"]) == ("submit", [str(shepherd.repo)])
    assert round((token["expiresAt"] - token["createdAt"]) / 86_400_000) == 30
    tokens = page.get_by_label("Tokens")
    expect(tokens.get_by_role("listitem")).to_contain_text("<b>ci</b>")
    check_view(page)
    check_small_screens(page)
    button(tokens, "Revoke").click()
    button(page, "Revoke the token").click()
    expect(page.get_by_label("New token")).to_have_count(0)
    assert shepherd.http("GET", "/api/sessions", token=secret).status_code == 401

    link(page, "See the rules").click()
    page.get_by_label("Pattern").fill("Bash(git push")
    page.get_by_label("Decision").select_option("Deny")
    page.get_by_label("Scope").select_option("Everywhere")
    button(page, "Add the rule").click()
    expect(page.get_by_role("alert")).to_contain_text("Bash(git push")
    page.get_by_label("Pattern").fill("Bash(git push *)")
    button(page, "Add the rule").click()
    rule = page.get_by_label("Your rules").get_by_role("listitem")
    expect(rule).to_contain_text(re.compile(r"Deny Bash\(git push \*\).*Everywhere.*Not used"))
    check_small_screens(page)
    button(rule, "Remove").click()
    expect(rule).to_have_count(0)
    button(page, "Undo").click()
    expect(rule).to_contain_text("Deny")


@pytest.mark.extended(unless=["desk"])
def test_a_lead_waits_for_its_tasks_and_sleeps_until_it_is_wanted(shepherd, visit, size):
    client = shepherd.client
    client.pause_backlog()
    page = visit("/new", size)
    adding = tool("task_add", prompt=f"Port the parser. {script(bash('touch part'))}")
    page.get_by_label("Prompt", exact=True).fill(f"Go. {script(bash('touch plan'), adding)}")
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    page.get_by_label("Name").fill("boss")
    page.get_by_label("Permission mode").select_option("Ask first")
    page.get_by_label("Make it a lead").check()
    button(page, "Start agent").click()
    button(card(page, "boss"), "Allow").click()
    header = page.locator(".agent-header")
    expect(header).to_contain_text("Waiting for tasks")
    (lead,) = client.sessions()
    eventually(lambda: shepherd.fresh(lead)["changedFiles"])

    link(page, "Terminal").click()
    expect(page.get_by_label("Terminal", exact=True)).to_have_attribute("aria-busy", "false")
    button(header, "Sleep").click()  # The page's own terminal must not keep it awake.
    expect(header).to_contain_text("Asleep")
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    page.reload()
    expect(page.locator(".last-screen")).to_contain_text("touch plan")
    page.get_by_role("link", name="Tasks 1").click()
    expect(page.get_by_label("Tasks").get_by_role("link")).to_contain_text("Port the parser")
    page.get_by_label("Tasks").get_by_role("link").click()
    link(page.get_by_role("dialog"), "Its lead").click()
    assert shepherd.fresh(lead)["asleep"]
    assert not any("/pty/" in url for url in sockets)

    client.create_external_session("other")
    client.pause_backlog(paused=False)
    expect(page.get_by_label("Tasks")).to_contain_text("Needs permission")
    check_view(page)
    page.goto("/")
    expect(page.locator("li:has(.agent-row):has-text('boss') + .under-lead")).to_be_visible()
    expect(page.get_by_role("heading", name="Ready for review")).to_have_count(0)
    check_view(page)
    page.goto(f"/agents/{tasks_of(shepherd, lead)[0]['sessionId']}")
    expect(link(page, "A task of boss")).to_be_visible()
    check_view(page)
    link(page, "A task of boss").click()
    link(page, "Terminal").click()
    expect(page.get_by_label("Terminal", exact=True)).to_have_attribute("aria-busy", "false")
    expect(header).not_to_contain_text("Asleep")

    (task,) = tasks_of(shepherd, lead)
    page.goto("/")
    expect(link(page.locator(".card"), "A task of boss")).to_be_visible()
    button(page.locator(".card"), "Allow").click()
    eventually(lambda: client.task(task["id"])["state"], equals="done")
    client.land(task["sessionId"])
    page.goto(f"/agents/{lead['id']}/tasks")
    expect(page.get_by_label("Tasks")).to_contain_text("Landed")
