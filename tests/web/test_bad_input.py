"""What agents send is untrusted, and may be huge."""

import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.web.browser import asking, button, card

MARKUP = "<img src=x onerror=alert(1)><script>alert(1)</script>"


def test_markup_stays_text_and_nothing_in_a_command_is_hidden(shepherd, visit):
    plan = f"{MARKUP}\n\n[run](javascript:alert(1)) ![pixel](/icon.svg) [docs](https://a.invalid/)"
    asking(shepherd, "plan", "ExitPlanMode", plan=plan)
    asking(shepherd, "tangle", "ExitPlanMode", plan="*a " * 30_000 + "\n\n" + ">" * 5_000)
    asking(shepherd, "disguise", command=f"ls \u202e\x1b[2K\u200b {MARKUP}", unsandboxed=True)
    asking(shepherd, "long", command="echo hi" + "\n" * 200 + "rm -rf ~")
    asking(shepherd, "odd", "AskUserQuestion", questions=[7, {"question": {}, "options": [None]}])
    asking(shepherd, "mcp", "mcp__db__query", sql=MARKUP, options={"dry": False})
    page = visit()

    expect(card(page, "plan")).to_contain_text(MARKUP)
    expect(card(page, "plan").locator(".plan a")).to_have_text(["docs"])
    expect(card(page, "tangle")).to_contain_text("Shortened")
    expect(card(page, "disguise").locator("pre")).to_have_text(
        [f"ls ‹U+202E›‹U+001B›[2K‹U+200B› {MARKUP}", "true"]
    )
    expect(card(page, "long")).to_contain_text("Shortened: 185 more characters not shown.")
    button(card(page, "long"), "Show all").click()
    expect(card(page, "long").locator("pre")).to_contain_text("rm -rf ~")
    expect(button(card(page, "odd"), "Decline to answer")).to_be_visible()
    expect(card(page, "mcp")).to_contain_text('"dry": false')
    expect(page.locator("main img, main script")).to_have_count(0)
    assert "\u202e" not in page.locator("main").text_content()


@pytest.mark.extended
def test_a_huge_result_a_huge_edit_and_a_long_timeline_make_a_small_page(shepherd, visit):
    session = asking(shepherd, "huge", "Write", file_path="/big", content="line\n" * 800_000)
    shepherd.post_hook(session, "Novel", tool_name="Read")
    add_events(shepherd, session, up_to=49_999)
    shepherd.post_hook(session, "PostToolUse", tool_name="Read", tool_response="x" * 4_000_000)

    page = visit(f"/agents/{session['id']}/timeline")

    expect(card(page, "huge")).to_contain_text("799,970 more lines not shown")
    expect(page.get_by_text("Events 49,701–50,000")).to_be_visible()
    page.locator(".step summary").first.click()
    expect(page.locator(".step").first).to_contain_text("62,558 more characters not shown")
    button(page, "Older").click()
    expect(page.get_by_text("Events 49,401–49,700")).to_be_visible()
    expect(page.locator(".step").first).to_contain_text("Novel")
    assert page.locator("*").count() < 5_000


def add_events(shepherd, session, up_to):
    """Repeat the last event, straight in the database: posting so many is slow."""
    last = shepherd.events(session)[-1]
    copies = [
        (session["id"], seq, json.dumps(last | {"seq": seq}).encode())
        for seq in range(last["seq"] + 1, up_to + 1)
    ]
    shepherd.crash()
    with closing(sqlite3.connect(shepherd.home.database)) as db, db:
        db.executemany("INSERT INTO events (session_id, seq, listed) VALUES (?, ?, ?)", copies)
        counted = "json_set(CAST(record AS TEXT), '$.event_count', ?)"
        db.execute(f"UPDATE session_records SET record = CAST({counted} AS BLOB)", (up_to,))
    shepherd.serve()
