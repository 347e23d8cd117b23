"""A request to write a file shows what the file holds now."""

import os
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash
from tests.web.browser import asking


def write(path, content="New\n"):
    return {"tool": "Write", "input": {"file_path": str(path), "content": content}}


def asks_to_write(shepherd, session, path):
    """Forge the event, as an agent that names any path it likes would."""
    shepherd.post_hook(
        session,
        "PermissionRequest",
        session_id=shepherd.fresh(session)["claudeSessionId"],
        agent_id="forged",  # A sub-agent's request needs no dialog on the screen.
        tool_name="Write",
        tool_input=write(path)["input"],
    )
    [request] = [r for r in shepherd.requests_of(session) if r["input"]["file_path"] == str(path)]
    return request


@pytest.mark.parametrize("profile", ["trusted", "standard"])
def test_the_command_line_shows_what_a_write_removes(shepherd, profile):
    read = {"tool": "Read", "input": {"file_path": "README.md"}}
    steps = (read, write("README.md"), write("fresh.txt"))
    session = shepherd.start(*steps, sandbox_profile=profile)
    first = shepherd.request_of(session)

    shown = shepherd.cli("requests")
    assert "overwrites an existing file" in shown
    assert "      -Hello\n      +New\n" in shown

    shepherd.client.answer(first["id"], "deny")
    shepherd.request_of(session, other_than=first)
    assert "creates a new file" in shepherd.cli("requests")


def test_a_sandboxed_agents_path_reads_nothing_outside_its_workspace(shepherd):
    session = shepherd.start_in("standard", bash("true"))
    workspace = Path(shepherd.reaches(session, "done/finished")["worktreePath"])
    (secret := shepherd.folder / "secret").write_text("marmoset")
    (workspace / "link").symlink_to(secret)
    (workspace / "folder").symlink_to(secret.parent)
    os.mkfifo(workspace / "pipe")
    (workspace / "binary").write_bytes(b"\xff\xfe\x00\x81")
    (workspace / "large").write_text("x" * 1_000_001)

    for path, exists, why in (
        (secret, None, "outside"),
        (secret.with_name("missing"), None, "outside"),
        (workspace / os.path.relpath(secret, workspace), None, "outside"),
        (workspace / "link", None, "symbolic link"),
        (workspace / "folder/secret", None, "symbolic link"),
        (workspace / "nul\0", None, "not a valid"),
        ("README.md", None, "not absolute"),
        (workspace / "pipe", True, "not a regular file"),
        (workspace, True, "not a regular file"),
        (workspace / "binary", True, "not UTF-8"),
        (workspace / "large", True, "larger than"),
    ):
        found = shepherd.client.existing_file(asks_to_write(shepherd, session, path)["id"])
        assert (found["exists"], found["content"]) == (exists, None), path
        assert why in found["note"]


def test_an_external_agents_path_is_not_read_and_the_request_says_so(shepherd):
    asking(shepherd, "outside", "Write", **write(shepherd.repo / "README.md")["input"])

    shown = shepherd.cli("requests")

    assert "may overwrite an existing file, whose content cannot be shown" in shown
    assert "Hello" not in shown
