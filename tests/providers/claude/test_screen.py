"""`screens/` holds captures of Claude Code 2.1.358, unless their names say otherwise."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.answers import Answer
from shepherd.domain.observations import Polled
from shepherd.domain.poll_rules import view_of
from shepherd.providers.claude.decisions import dialog_option
from shepherd.providers.claude.screen import read_screen
from shepherd.providers.claude.tool_calls import needle

SCREENS = Path(__file__).with_name("screens")
RULE = "─" * 40


def text_of(name):
    return (SCREENS / f"{name}.txt").read_text("utf-8")


def read(name):
    return read_screen(text_of(name))


@pytest.mark.parametrize(
    ("name", "view", "ending"),
    [
        ("ready", "idle", None),
        ("ready_40_columns", "idle", None),
        ("finished", "idle", "finished"),
        ("answer_like_dialog", "idle", "finished"),
        ("custom_statusline", "idle", "finished"),
        ("hook_failed", "idle", "finished"),
        ("interrupted", "idle", "interrupted"),
        ("permission_rejected", "idle", "interrupted"),
        ("api_error", "idle", "error"),
        ("not_logged_in", "idle", "error"),
        ("api_error_429", "idle", "limit"),
        ("usage_limit", "idle", "limit"),
        ("usage_limit_menu", "idle", "limit"),
        ("background_task", "background", "finished"),
        ("subagent_permission_held", "background", "finished"),
        ("exited", None, None),
    ],
)
def test_a_screen_at_rest_says_how_the_turn_ended(name, view, ending):
    screen = read(name)
    assert (view_of(Polled(at=0, screen=screen)), screen.ending) == (view, ending)


@pytest.mark.parametrize(
    "name", ["working", "working_tool", "queued_message", "retrying_429", "retrying_529"]
)
def test_a_working_screen_is_busy(name):
    assert (read(name).busy, read(name).retrying) == (True, name.startswith("retrying"))


@pytest.mark.parametrize(
    ("name", "kind", "first_option", "count", "selected"),
    [
        ("trust_folder", "dialog", "No, exit", 2, 0),
        ("api_key", "dialog", "Yes", 2, 1),
        ("bypass_warning", "dialog", "No, exit", 2, 0),
        ("settings_warning", "dialog", "Continue", 3, 0),
        ("login", "dialog", "Claude account with subscription", 3, 0),
        ("mcp_elicitation", "dialog", "", 0, None),
        ("permission_bash", "permission", "Yes", 4, 0),
        ("permission_bash_40_columns", "permission", "Yes", 4, 0),
        ("permission_edit", "permission", "Yes", 3, 0),
        ("permission_mcp", "permission", "Yes", 3, 0),
        ("permission_subagent", "permission", "Yes", 4, 0),
        ("permission_with_draft", "permission", "Yes", 4, None),
        ("plan_approval", "plan", "Yes, and use auto mode", 3, 0),
        ("question", "question", "SQLite", 3, 0),
    ],
)
def test_a_dialog_is_read_with_its_options(name, kind, first_option, count, selected):
    dialog = read(name).dialog
    assert (dialog.kind, len(dialog.options), dialog.selected) == (kind, count, selected)
    assert "".join(dialog.options[:1]).startswith(first_option)


@pytest.mark.parametrize("name", ["mcp_servers", "mcp_servers_2.1.212"])
def test_the_tick_boxes_for_mcp_servers_are_offered_as_options(name):
    dialog = read(name).dialog
    assert (dialog.selected, dialog.ticked) == (0, (0, 1))
    assert dialog.input["options"] == [
        "Enable all 2", "Enable only alpha", "Enable only beta", "Enable none",
    ]  # fmt: skip


def test_allowing_a_single_mcp_server_uses_it_and_denying_does_not():
    dialog = read("mcp_server").dialog
    chosen = [dialog.options[dialog_option(dialog, Answer(decision=d))] for d in ("allow", "deny")]
    assert chosen == ["Use this MCP server", "Continue without using this MCP server"]


def test_a_request_is_matched_to_its_own_dialog_at_any_width():
    narrow = read("permission_bash_40_columns").dialog.content
    assert needle("Bash", {"command": "mkdir -p build && touch build/output.txt"}) in narrow
    assert needle("Bash", {"command": "mkdir -p build"}) not in narrow
    assert needle("Edit", {"file_path": "/x/hello.py"}) in read("permission_edit").dialog.content


def test_a_draft_is_told_from_a_placeholder():
    def draft(line):
        return read_screen(f"\x1b[38;5;244m{RULE}\n\x1b[39m{line}\n\x1b[0m{RULE}\n").draft

    assert draft("❯\xa0\x1b[7mS\x1b[0;2m\x1b[39mend a message to try again") == ""
    assert draft("❯\xa0\x1b[7m \x1b[0m") == ""
    assert draft("❯\xa0\x1b[7mx\x1b[0m") == "x"
    assert draft("❯\xa0\x1b[38;2;2;2;2mhalf a\x1b[7m \x1b[0m") == "half a"
    assert draft("!\xa0\x1b[7m \x1b[0m") == "!"
    assert read("permission_with_draft").draft == "1 more thing"


def test_timers_and_spinners_are_not_progress():
    screen = text_of("working_tool")
    later = screen.replace("job · 2s", "job · 3m 12s").replace("✻ Swooping… (3s", "✶ Musing… (9s")
    assert read_screen(later).progress == read_screen(screen).progress
    assert (
        read_screen(screen.replace("Listed 1", "Listed 2")).progress
        != read("working_tool").progress
    )


ALL_LINES = sorted({line for path in SCREENS.glob("*") for line in path.read_text().split("\n")})
LINES = st.lists(st.sampled_from(ALL_LINES) | st.text(max_size=12), max_size=25)


@given(LINES)
def test_any_screen_can_be_read(lines):
    dialog = read_screen("\n".join(lines)).dialog
    assert dialog is None or dialog.selected is None or dialog.selected < len(dialog.options)


@given(LINES)
def test_no_answer_passes_for_a_dialog_or_a_draft(lines):
    answer = "● Look:\n" + "".join(f"  {part}\n" for line in lines for part in line.split("\n"))
    screen = read_screen(f"{answer}\n{RULE}\n❯\xa0\n{RULE}\n  ? for shortcuts")
    assert (screen.dialog, screen.draft) == (None, "")


@pytest.mark.parametrize("name", ["custom_statusline", "usage_limit"])
@pytest.mark.parametrize("text", ["esc to interrupt", "2 shells", "Usage limit reached", RULE])
def test_the_users_status_line_says_nothing_about_the_agent(name, text):
    assert read_screen(text_of(name).replace("custom-status", text)) == read(name)
