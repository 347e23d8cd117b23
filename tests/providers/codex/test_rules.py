import json
import tomllib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.errors import BadInput, Forbidden
from shepherd.domain.observations import Launched
from shepherd.domain.reducer import advance
from shepherd.domain.state import AgentState
from shepherd.providers import environment
from shepherd.providers.adapters import events
from shepherd.providers.adapters.reports import Report, for_spooling
from shepherd.providers.codex import config, items, screen
from shepherd.providers.codex.nodes import CodexOnNodes
from shepherd.providers.codex.threads import Threads

CWD = Path("/work")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=8,
)


class Followed:
    """Passes notifications through the adapter's rules, the spool's format and the reducer."""

    def __init__(self):
        self.state, _ = advance(AgentState(request_prefix="r"), Launched(at=1, has_channel=True))
        self.seen, self.threads = [], Threads(self._take, CWD)
        self.open("main")

    def _take(self, report):
        self.seen.append(event := events.read(for_spooling(report), len(self.seen) + 2, None))
        if event.observation:
            self.state, _ = advance(self.state, event.observation)

    def open(self, thread_id, **more):
        thread = {"id": thread_id, "ephemeral": False, **more}
        self.threads.opened({"thread": thread, "model": "m", "approvalPolicy": "never"}, "")

    def turn(self, thread_id, status=None):
        method = "turn/completed" if status else "turn/started"
        self.threads.take(method, {"threadId": thread_id, "turn": {"id": "t", "status": status}})
        return "/".join(self.state.status)


def test_a_thread_that_the_user_leaves_while_it_works_keeps_the_session_running():
    codex = Followed()
    assert codex.turn("main") == "running/working"
    codex.open("second")
    assert (codex.state.claude_session_id, codex.state.live_subagents) == ("second", ["main"])
    assert codex.state.status == ("running", "background")
    codex.turn("second")
    assert codex.turn("second", "completed") == "running/background"
    assert codex.turn("main", "completed") == "done/finished"


def test_a_message_is_settled_even_if_its_turn_ends_first_or_its_thread_is_left():
    codex = Followed()
    codex.turn("main")
    codex.turn("main", "interrupted")
    codex.threads.expect_message("dropped", "t")
    assert (codex.seen[-1].message_id, bool(codex.seen[-1].refusal)) == ("dropped", True)
    codex.open("second")
    item = {"type": "userMessage", "clientId": "late", "content": [{"text": "Go"}]}
    codex.threads.take("item/completed", {"threadId": "main", "item": item})
    assert (codex.seen[-1].message_id, codex.seen[-1].prompt) == ("late", "Go")


@pytest.mark.parametrize("status", ["completed", "interrupted", "failed"])
def test_a_command_that_outlives_its_turn_is_listed_until_it_ends(status):
    codex = Followed()
    codex.turn("main")
    item = {"type": "commandExecution", "id": "c", "command": "make", "processId": "7"}
    params = {"threadId": "main", "turnId": "t", "item": item}
    codex.threads.take("item/started", params)
    codex.turn("main", status)
    assert [command["command"] for command in codex.state.background_commands] == ["make"]
    codex.threads.take("item/completed", params)
    assert codex.state.background_commands == []


def test_a_remembered_yes_covers_no_other_question_and_no_deletion():
    def likeness(**tool_input):
        report = Report("request", conversation="c", tool="t", input=tool_input)
        return events.read(for_spooling(report), 1, 1).observation.likeness

    def change(action, diff):
        return likeness(changes=[{"path": "a", "action": action, "diff": diff}])

    assert likeness(description="Read?") != likeness(description="Drop the table?")
    assert likeness(command="ls", description="Once") == likeness(command="ls", description="Twice")
    assert change("add", "+a") == change("edit", "+b") != change("delete", "-b")


def test_the_thread_for_a_title_changes_nothing_and_an_unknown_event_is_kept():
    codex = Followed()
    codex.open("title", ephemeral=True)
    assert codex.turn("title") == "idle/ready"
    codex.threads.take("thread/somethingNew", {"threadId": "main", "detail": 7})
    event = codex.seen[-1].event
    assert (event["event"], event["kind"]) == ("thread/somethingNew", "other")
    assert event["payload"]["original"]["detail"] == 7


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/bin/bash -lc 'rm x; ls'", "rm x; ls"),
        ("./bash -lc ls", "./bash -lc ls"),
        ("/tmp/bin/sh -c ls", "/tmp/bin/sh -c ls"),
        ("/bin/bash -lc ls more", "/bin/bash -lc ls more"),
    ],
)
def test_only_a_system_shell_is_left_out_of_the_command_that_the_user_approves(command, shown):
    assert items.command_input({"command": command, "cwd": "/work"}, CWD) == {"command": shown}
    assert items.command_input({"command": command, "cwd": "/etc"}, CWD)["cwd"] == "/etc"


@given(
    st.sampled_from(["request", "tool-started", "tool-ended", "turn-ended", "usage", "prompt"]),
    st.dictionaries(st.sampled_from(Report.__struct_fields__[1:]), JSON, max_size=4),
    st.dictionaries(st.sampled_from(["questions", "changes", "command"]), JSON),
)
def test_a_forged_report_is_refused_or_read_but_never_crashes(kind, fields, tool_input):
    body = {"conversation": "c", "tool": "shell", "input": tool_input, **fields, "kind": kind}
    try:
        event = events.read(json.dumps(body).encode(), 1, 1)
    except BadInput:
        return
    assert msgspec.json.decode(event.listed(1))["seq"] == 1
    if event.observation:
        advance(AgentState(request_prefix="r"), event.observation)


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        ("• All done.\n  1. One\n  2. Two", "finished"),
        ("■ Conversation interrupted - use /feedback", "interrupted"),
        ('■ {"error": {"message": "No such model"}}', "error"),
        ("■ You’ve hit your usage limit. Upgrade, or\ntry again at 8:26 AM.", "limit"),
        ("› The next prompt", None),
    ],
)
def test_without_a_channel_the_screen_says_how_the_last_turn_ended(last, ending):
    box = f"{'─' * 40}\n› Ask Codex to do anything\n{'─' * 40}\n  ? for shortcuts"
    seen = screen.read(f"■ An old error\n\n› Go\n\n{last}\n\n{box}")
    assert (seen.ending, seen.dialog, seen.busy) == (ending, None, False)


def test_the_users_own_gateway_and_key_go_to_a_node_in_variables_alone(tmp_path):
    env = {"CODEX_HOME": str(tmp_path), "GATEWAY_KEY": "secret-one", "TEAM": "secret-two"}
    (tmp_path / "config.toml").write_bytes(
        b'\xef\xbb\xbfmodel_provider = "gate"\r\n'
        b'developer_instructions = "Say \\"\xc3\xa9\\"\\n"\r\n'
        b'[model_providers.gate]\r\nbase_url = "https://gate.example/v1"\r\n'
        b'env_key = "GATEWAY_KEY"\r\nenv_http_headers = { X-Team = "TEAM" }\r\n'
        b'[mcp_servers.mine]\r\ncommand = "secret-three"\r\n'
    )
    sent = CodexOnNodes().portable_config(env, "/repo", None)
    assert b"secret" not in sent.files["config.toml"]
    assert (
        tomllib.loads(sent.files["config.toml"].decode())["developer_instructions"] == 'Say "é"\n'
    )
    assert {"GATEWAY_KEY", "TEAM", "CODEX_HOME"} <= environment.read_by_providers(env)

    (node := tmp_path / "node").mkdir()
    (node / "config.toml").write_bytes(sent.files["config.toml"])
    headers = config.model_headers({"CODEX_HOME": str(node), **sent.variables})
    assert headers == {"authorization": "Bearer secret-one", "x-team": "secret-two"}
    with pytest.raises(Forbidden, match="Export GATEWAY_KEY"):
        config.model_headers({"CODEX_HOME": str(tmp_path)})
