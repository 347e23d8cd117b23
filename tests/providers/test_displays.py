"""Whatever a yes would approve is in a request's display, for every provider."""

import json
from pathlib import Path

import pytest

from shepherd.domain import displays
from shepherd.providers import registry
from shepherd.providers.adapters.reports import Report, for_spooling
from shepherd.providers.codex import requests

EDIT = {"old_string": "a", "new_string": "b"}
CHANGE = {"path": "a", "diff": "+b"}


def display_of(provider, tool, given):
    describe_call = registry.named(provider).describe_call
    return displays.of_request(
        "permission", tool, given, as_dialog=False, describe_call=describe_call
    )


@pytest.mark.parametrize(
    ("provider", "tool", "given", "kind"),
    [
        ("claude", "Bash", {"command": "ls", "description": ["SECRET"]}, "command"),
        ("claude", "Bash", {"command": "SECRET", "questions": [{"question": "Hi?"}]}, "command"),
        ("claude", "Bash", {"command": ["SECRET"]}, "other"),
        ("claude", "mcp__SECRET__run", {"command": "ls"}, "other"),
        ("claude", "Write", {"file_path": "a", "content": "", "edits": "SECRET"}, "edit"),
        ("claude", "Edit", {"file_path": "a", **EDIT, "content": "SECRET"}, "edit"),
        ("claude", "MultiEdit", {"file_path": "a", "edits": [EDIT | {"to": "SECRET"}]}, "other"),
        ("codex", "shell", {"command": "ls", "additionalPermissions": ["SECRET"]}, "command"),
        ("codex", "shell", {"command": "ls", "cwd": "/SECRET"}, "command"),
        ("codex", "SECRET.run", {"command": "ls"}, "other"),
        ("codex", "apply_patch", {"changes": [CHANGE], "grantRoot": "/SECRET"}, "edit"),
        ("codex", "apply_patch", {"changes": [CHANGE | {"mode": "SECRET"}]}, "other"),
    ],
)
def test_no_part_of_a_call_is_hidden(provider, tool, given, kind):
    display = display_of(provider, tool, given)
    assert display["type"] == kind
    assert "SECRET" in json.dumps(display)


def test_a_move_is_shown_and_is_not_covered_by_a_remembered_edit():
    def request(**how):
        change = {"path": "/work/a", "kind": {"type": "update", **how}, "diff": "@@\n-a\n+b"}
        item = {"id": "1", "type": "fileChange", "changes": [change]}
        report = requests.describe("item/fileChange/requestApproval", {}, item, Path("/work"))
        report.conversation = "main"
        return registry.named("codex").read_event(for_spooling(report), 0, 1).observation

    edit, move = request(), request(move_path="/etc/a")

    assert display_of("codex", "apply_patch", move.input)["changes"][0]["movedTo"] == "/etc/a"
    assert edit.likeness != move.likeness


def test_a_failed_turn_reads_the_same_for_every_provider():
    hook = {"session_id": "s", "hook_event_name": "StopFailure", "error": "It broke."}
    bodies = {
        "claude": json.dumps(hook).encode(),
        "codex": for_spooling(Report("turn-ended", ending="error", text="It broke.")),
    }
    for provider, body in bodies.items():
        event = json.loads(registry.named(provider).read_event(body, 0, None).listed(1))
        assert event["kind"] == "turn-ended"
        assert event["display"] == {"ending": "error", "error": "It broke."}
