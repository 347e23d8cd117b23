"""Background commands and sub-agents on an agent's page."""

import pytest
from playwright.sync_api import expect

from tests.harness import eventually
from tests.sessions.status.test_background_commands import in_background, running
from tests.sessions.status.test_subagent_outcomes import three_subagents
from tests.web.browser import button


@pytest.mark.extended(unless=["desk"])
def test_a_background_command_is_shown_as_text_and_can_be_stopped(shepherd, visit, size):
    shepherd.allow_all_commands()
    command = f"echo '<b>{'long ' * 40}</b>'; sleep 601"
    page = visit("/agents", size)
    session = shepherd.start(in_background(command), in_background("sleep 602"), name="serving")
    shepherd.reaches(session, "running/background")
    row = page.get_by_role("link", name="serving")
    expect(row).to_contain_text("2 background commands")
    row.click()
    commands = page.get_by_label("Background commands").locator("code")
    expect(commands).to_have_text([command, "sleep 602"])
    expect(button(page, "Stop sleep 602")).to_be_in_viewport(ratio=1)

    button(page, "Stop sleep 602").click()

    expect(commands).to_have_text([command])
    eventually(lambda: running(shepherd, "sleep", "602"), equals=[])


@pytest.mark.extended
def test_each_lane_says_how_its_subagent_ended(stage, visit):
    shepherd = stage.serve(CLAUDE_CODE_MAX_RETRIES="0")
    shepherd.allow_all_commands()
    session = shepherd.start(*three_subagents())
    lanes = visit(f"/agents/{session['id']}/subagents").locator(".lane")
    expect(lanes).to_contain_text(["FailFailed", "SucceedDone", "WaitRunning Bash"])

    shepherd.client.halt()

    expect(lanes).to_contain_text(["FailFailed", "SucceedDone", "WaitStopped"])
