"""Cards, answered in a browser for the real CLI."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import ask, bash, plan, question, script
from tests.backlog.test_backlog import add
from tests.harness import eventually, gate, spare_port
from tests.sessions.requests.test_overwrites import write
from tests.web.browser import asking, button, card, check_view, press_when_ready

DATABASE = question("Which database?", {"SQLite": "A file", "Postgres": "A server"})
CHECKS = question("Which checks?", {"Lint": "Style", "Types": "mypy", "Docs": "-"}, several=True)


def answers(shepherd, session):
    inputs = [e["payload"]["tool_input"] for e in shepherd.events(session, "PostToolUse")]
    return [tool_input["answers"] for tool_input in inputs if "answers" in tool_input]


@pytest.mark.extended(unless=["phone"])
def test_start_an_agent_answer_it_and_outlive_a_restart(shepherd, visit, size):
    shepherd.crash()
    shepherd.serve(SHEPHERD_PORT=str(spare_port()), SHEPHERD_AGENT_INGRESS_PORT="0")
    page = visit(size=size)
    expect(page.get_by_role("heading", name="Start your first agent")).to_be_visible()
    page.get_by_role("main").get_by_role("link", name="New agent").click()
    steps = script(bash("touch approved"), bash(gate("go")), ask(DATABASE), {"say": "**Stored**."})
    page.get_by_label("Prompt", exact=True).fill(f"Go. {steps}")
    page.get_by_label("Repo", exact=True).fill(str(shepherd.repo))
    page.get_by_label("Name").fill("store")
    page.get_by_label("Permission mode").select_option("Ask first")
    button(page, "Start agent").click()

    expect(card(page, "store")).to_contain_text("touch approved")
    expect(page).to_have_title(re.compile(r"^\(1\) store"))
    button(card(page, "store"), "Allow").click()
    expect(card(page, "store")).to_contain_text("until")
    button(card(page, "store"), "Allow").click()
    expect(card(page, "store")).to_have_count(0)
    [session] = shepherd.client.sessions()
    assert Path(session["worktreePath"], "approved").exists()

    reloaded_lists = []
    page.on("request", lambda r: r.url.endswith("/api/requests") and reloaded_lists.append(r))
    shepherd.crash()
    expect(page.get_by_role("status")).to_contain_text("Offline")
    shepherd.open_gate("go")
    shepherd.shows(session, "Which database?")
    shepherd.serve()

    button(card(page, "store"), "SQLite A file").click()
    expect(page.get_by_role("status")).to_have_count(0)
    page.get_by_role("link", name="Conversation").click()
    expect(page.get_by_label("Conversation").locator("strong:text-is('Stored')")).to_be_visible()
    assert answers(shepherd, session) == [{"Which database?": "SQLite"}]
    assert reloaded_lists == []  # It caught up by replay.


@pytest.mark.extended
def test_the_keyboard_remembers_denies_and_fills_in_questions(shepherd, visit):
    same = bash("echo x >> listed")
    edit = {"file_path": "README.md", "old_string": "Hello", "new_string": "Goodbye"}
    read = {"tool": "Read", "input": {"file_path": "README.md"}}
    steps = (same, same, read, {"tool": "Edit", "input": edit}, ask(DATABASE, CHECKS))
    session = shepherd.start(*steps, name="keys")
    page = visit()
    shown = card(page, "keys")

    expect(shown).to_contain_text("echo x >> listed")
    page.keyboard.press("j")
    press_when_ready(page, button(shown, "Allow for this session"), "s")
    page.keyboard.press("Control+Enter")

    expect(shown.locator(".removed")).to_have_text("−Hello")
    expect(shown.locator(".added")).to_have_text("+Goodbye")
    assert Path(session["worktreePath"], "listed").read_text() == "x\nx\n"
    shown.focus()
    press_when_ready(page, button(shown, "Deny"), "r")
    expect(shown.get_by_label("Reason")).to_be_focused()
    page.keyboard.type("Keep the greeting.")
    page.keyboard.press("Control+Enter")
    eventually(lambda: shepherd.model_heard("Keep the greeting."))

    expect(shown).to_contain_text("Which checks?")
    shown.focus()
    for key in "212a":
        press_when_ready(page, button(shown, "Lint Style"), key)
    page.keyboard.press("Control+Enter")
    expect(shown).to_have_count(0)
    expect(page).to_have_title("1 finished · Shepherd")
    assert answers(shepherd, session) == [
        {"Which database?": "Postgres", "Which checks?": "Lint, Types"}
    ]


def test_a_start_up_dialog_a_plan_and_an_error(shepherd, visit):
    steps = (*plan("# Parser\n\n1. Add `parse`\n"), bash("touch unasked"), {"error": 400})
    repo = shepherd.make_repo("unknown", {})
    session = shepherd.start(*steps, repo=repo, name="planner", permission_mode="plan")
    shown = card(visit(size="phone"), "planner")

    button(shown, "Yes, I trust this repository").tap()
    expect(shown.locator("ol code")).to_have_text("parse")
    button(shown, "Approve and accept edits").tap()
    expect(shown).to_contain_text("API Error")
    assert Path(session["worktreePath"], "unasked").exists()
    button(shown, "Retry").tap()

    shepherd.reaches(session, "done/finished")
    expect(shown).to_have_count(0)


@pytest.mark.extended
def test_with_polling_only_the_agent_is_marked_and_its_dialog_can_be_answered(stage, visit):
    shepherd = stage.serve(SHEPHERD_HOOKS_INGEST="0")
    session = shepherd.start(bash("touch polled"), name="polled")
    page = visit()

    expect(page.get_by_role("listitem").get_by_text("Polling")).to_be_visible()
    expect(card(page, "polled")).to_contain_text("touch polled")
    button(card(page, "polled"), "Yes").click()

    eventually(Path(session["worktreePath"], "polled").exists)


def test_the_longest_wait_is_first_and_a_card_answered_elsewhere_takes_the_focus_with_it(
    shepherd, visit
):
    first = asking(shepherd, "first", command="ls")
    page = visit()
    asking(shepherd, "second", command="rm -rf build")
    expect(page.get_by_role("article")).to_contain_text(["first", "second"])
    page.keyboard.press("j")
    expect(card(page, "first")).to_be_focused()

    shepherd.post_hook(first, "PostToolUse", tool_name="Bash")

    expect(page.get_by_role("article")).to_have_count(1)
    expect(card(page, "second")).not_to_be_focused()
    button(card(page, "second"), "Allow").click()
    expect(card(page, "second").get_by_role("alert")).to_contain_text("terminal of its own")


@pytest.mark.extended(unless=["desk"])
def test_a_write_over_a_file_says_so_and_shows_what_it_removes(shepherd, visit, size):
    lines = [f"Line {number}\n" for number in range(200)]
    repo = shepherd.trusted_repo("long", {"notes.txt": "".join(lines)})
    read = {"tool": "Read", "input": {"file_path": "notes.txt"}}
    shorter = write("notes.txt", "".join([*lines[:150], "New\n", *lines[152:]]))
    shepherd.start(read, shorter, write("fresh.txt"), repo=repo, name="writer")
    asking(shepherd, "outside", "Write", **write("/etc/hosts")["input"])
    page = visit(size=size)
    shown = card(page, "writer")

    expect(shown).to_contain_text("Overwrite notes.txt")
    expect(shown).to_contain_text("Removes 2 lines and adds 1 line.")
    expect(shown.locator(".removed")).to_have_text(["−Line 150", "−Line 151"])
    expect(card(page, "outside")).to_contain_text("may overwrite an existing file")
    check_view(page)
    button(shown, "Deny").click()
    expect(shown).to_contain_text("Create fresh.txt")


@pytest.mark.extended
def test_whoever_loses_the_race_to_answer_is_told_what_was_decided(shepherd, visit):
    session = shepherd.start(bash("touch approved"), name="racer")
    desk, phone, onlooker, held = visit(), visit(size="phone"), visit(), []
    phone.route("**/answer", lambda route: held.append(route))
    expect(card(onlooker, "racer")).to_be_visible()
    button(card(phone, "racer"), "Deny").tap()
    eventually(lambda: phone.title() and held)

    button(card(desk, "racer"), "Allow").click()
    expect(onlooker.get_by_text("The request of racer was allowed elsewhere.")).to_be_visible()
    expect(card(phone, "racer")).to_have_count(0)
    held[0].continue_()

    expect(phone.locator(".toast.failed")).to_contain_text("already allowed")
    eventually(Path(session["worktreePath"], "approved").exists)


@pytest.mark.extended
def test_a_tasks_closing_question_is_replied_to_on_its_card(shepherd, visit):
    add(shepherd, "asker", {"say": "Shall I keep the old table?"})
    page = visit(size="phone")
    shown = card(page, "asker")

    expect(shown).to_contain_text("Shall I keep the old table?")
    check_view(page)
    button(shown, "Reply…").tap()
    shown.get_by_label("Reason").fill("Keep it.")
    button(shown, "Send").tap()

    eventually(lambda: shepherd.model_heard("Keep it."))
    page.goto("/backlog?status=done")
    expect(page.locator(".task")).to_contain_text("No changes")
