"""Every tool call shows how it ended, also where no hook says so."""

from shepherd.demo.scripted_model import bash, script, subagent
from tests.harness import eventually


def failing_edit(session):
    path = f"{session['worktreePath']}/README.md"
    edit = {"file_path": path, "old_string": "Not there", "new_string": "x"}
    return {"tool": "Read", "input": {"file_path": path}}, {"tool": "Edit", "input": edit}


def endings(shepherd, session):
    return sorted((e["summary"], e["status"]) for e in shepherd.events(session) if "status" in e)


def test_every_call_shows_its_outcome_once_in_the_timeline_and_the_conversation(shepherd):
    shepherd.user_settings(permissions={"allow": ["Bash(false)"], "deny": ["Bash(rm:*)"]})
    session = shepherd.start(name="ann")
    commands = map(bash, ["false", "rm x", "touch a", "touch b"])
    shepherd.deliver(session, script(*failing_edit(session), *commands))

    first = shepherd.request_of(session)
    shepherd.client.answer(first["id"], "deny", message="Not that one.")
    shepherd.request_of(session, other_than=first)
    shepherd.choose_in_terminal(session, "Escape")
    shepherd.reaches(session, "idle/interrupted")
    shepherd.crash()
    shepherd.serve().deliver(session, script(bash("sleep 600")))
    shepherd.shows(session, "ctrl+b")
    shepherd.client.interrupt(session["id"])

    expected = [
        ("Read: README.md", "ok"),
        ("Edit: README.md", "error"),
        ("Bash: false", "error"),
        ("Bash: rm x", "denied"),
        ("Bash: touch a", "denied"),
        ("Bash: touch b", "denied"),
        ("Bash: sleep 600", "interrupted"),
    ]
    eventually(lambda: endings(shepherd, session), equals=sorted(expected))
    page = shepherd.client.conversation(session["id"])
    calls = [
        (i["text"], page["outcomes"][i["toolUseId"]]) for i in page["items"] if "toolName" in i
    ]
    assert [(text, outcome["status"]) for text, outcome in calls] == expected
    assert calls[1][1]["error"].startswith("String to replace not found")
    assert calls[4][1]["error"] == "Not that one."
    assert "Edit: README.md [failed] String to replace not found" in shepherd.cli("log", "ann")


def test_a_sandboxed_sub_agents_failed_edit_is_in_the_timeline(shepherd):
    session = shepherd.start_in("autonomous")
    shepherd.deliver(session, script(subagent("Fix it", *failing_edit(session))))

    [event] = eventually(lambda: shepherd.events(session, "ToolResult"))

    assert (event["toolName"], event["status"]) == ("Edit", "error")
    assert event["agentId"] == shepherd.events(session, "SubagentStart")[0]["agentId"]
    assert event["payload"]["tool_input"]["old_string"] == "Not there"


def test_the_failures_filter_lists_only_failures_from_the_whole_timeline(shepherd):
    session = shepherd.client.create_external_session()
    shepherd.post_hook(session, "PostToolUseFailure", tool_name="Bash", error="Exit code 1")
    shepherd.post_hook(session, "PostToolUse", tool_name="Bash", tool_response={"status": "error"})
    shepherd.post_hook(session, "StopFailure", error="server_error")
    shepherd.post_hook(session, "Stop")

    def failures(**query):
        path = f"/api/sessions/{session['id']}/events"
        return [e["seq"] for e in shepherd.client.call("GET", path, failures=True, **query)]

    assert failures() == [1, 3]
    assert failures(before=99, limit=1) == [3]
    assert failures(before=3, limit=1) == [1]
