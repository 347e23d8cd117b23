"""How each sub-agent ended."""

import pytest

from shepherd.demo.scripted_model import bash, subagent
from tests.harness import eventually, gate


def three_subagents():
    return (
        subagent("Fail", {"error": 400}),
        subagent("Succeed", {"say": "Fine."}),
        subagent("Wait", bash(gate("never"))),
    )


@pytest.mark.parametrize("in_foreground", ["0", "1"])
def test_a_subagent_that_fails_or_is_stopped_is_not_shown_as_done(stage, in_foreground):
    shepherd = stage.serve(
        CLAUDE_CODE_MAX_RETRIES="0", CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=in_foreground
    )
    shepherd.allow_all_commands()
    session = shepherd.start(*three_subagents())

    def roster():
        return shepherd.client.subagents().get(session["id"], [])

    eventually(lambda: ["endedAt" in agent for agent in roster()], equals=[True, True, False])
    eventually(lambda: "currentTool" in roster()[2])

    shepherd.client.halt()

    eventually(lambda: "endedAt" in roster()[2])
    rows = shepherd.cli("subagents", session["id"]).splitlines()[1:]
    assert [row.split()[2] for row in rows] == ["failed", "finished", "stopped"]
    assert [agent["outcome"] for agent in roster()] == ["failed", "done", "stopped"]
