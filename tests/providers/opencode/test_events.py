"""OpenCode's events, taken through the reports and the reducer to a status."""

from pathlib import Path

import pytest

from shepherd.domain.reducer import advance
from shepherd.domain.state import AgentState
from shepherd.providers.adapters import events
from shepherd.providers.adapters.reports import Reply, for_spooling
from shepherd.providers.opencode import calls
from shepherd.providers.opencode.conversations import MALFORMED, MESSAGE_KEY, Conversations
from shepherd.system.clock import now_ms

CWD = Path("/work")
TOKENS = {"input": 100, "output": 15, "reasoning": 5, "cache": {"read": 50, "write": 2}}


class Agent:
    def __init__(self):
        self.state = AgentState(request_prefix="a", phase="starting", has_channel=True)
        self.events = []
        self.conversations = Conversations(self._store, CWD)
        self.emit("session.created", info={"id": "main", "time": {"created": 10}})

    def _store(self, report):
        self.events.append(event := events.read(for_spooling(report), now_ms(), None))
        if event.observation:
            self.state, _ = advance(self.state, event.observation)

    def emit(self, name, session="main", **given):
        self.conversations.take({"type": name, "properties": {"sessionID": session, **given}})

    def status(self, kind, session="main", **more):
        self.emit("session.status", session, status={"type": kind, **more})

    def retry(self, in_s, session="main"):
        self.status("retry", session, message="Slow down", next=now_ms() + in_s * 1000)

    def part(self, role="assistant", created=20, session="main", **part):
        info = {
            "id": f"{role}{created}",
            "role": role,
            "modelID": "m",
            "time": {"created": created},
        }
        self.emit("message.updated", session, info=info)
        self.emit(
            "message.part.updated", session, part={"id": "p", "messageID": info["id"], **part}
        )


@pytest.fixture
def agent():
    return Agent()


@pytest.mark.parametrize(
    ("name", "about", "phase", "message"),
    [
        ("APIError", {"statusCode": 400, "message": "No"}, "error", "No"),
        ("APIError", {"statusCode": 429, "message": "Later"}, "limit", "Later"),
        ("MessageAbortedError", {"message": "Aborted"}, "interrupted", ""),
        ("NewError", None, "error", "NewError"),
    ],
)
def test_an_error_decides_how_the_turn_ends(agent, name, about, phase, message):
    agent.status("busy")
    agent.emit("session.error", error={"name": name, "data": about})
    agent.status("idle")
    agent.status("idle")
    assert (agent.state.phase, agent.state.message) == (phase, message)
    assert not agent.state.outwaits_limit


def test_a_failed_step_ends_its_turn_only_once_it_has_cleaned_up(agent):
    agent.status("busy")
    agent.part(type="step-start")
    agent.emit("session.error", error={"name": "APIError"})
    agent.status("idle")
    assert agent.state.phase == "working"
    agent.status("idle")
    assert agent.state.phase == "error"


def test_a_prompt_that_fails_before_its_turn_is_an_error(agent):
    agent.emit("session.error", error={"name": "UnknownError", "data": {"message": "No agent"}})
    assert (agent.state.phase, agent.state.message) == ("error", "No agent")


def test_a_turn_that_goes_on_after_an_error_finishes(agent):
    agent.status("busy")
    agent.emit("session.error", error={"name": "ContextOverflowError"})
    agent.status("busy")
    agent.part(type="text", text="Done.", time={"end": 1})
    agent.status("idle")
    assert (agent.state.phase, agent.state.message) == ("finished", "Done.")


@pytest.mark.parametrize("waiting", ["main", "kid"])
def test_only_a_long_wait_is_a_limit_and_it_needs_no_prompt(agent, waiting):
    agent.status("busy")
    agent.retry(5, waiting)
    assert agent.state.phase == "working"
    agent.retry(3600, waiting)
    assert (agent.state.phase, agent.state.outwaits_limit) == ("limit", True)
    assert agent.state.limit_resets_at == pytest.approx(now_ms() + 3_600_000, abs=60_000)
    agent.status("busy", waiting)
    assert agent.state.phase == "working"


def test_a_wait_that_is_cut_short_is_an_interrupt(agent):
    agent.retry(3600)
    agent.status("idle")
    assert agent.state.phase == "interrupted"


def test_a_message_is_confirmed_only_once_its_turn_has_begun(agent):
    agent.conversations.unconfirmed.add("m1")
    for _ in range(2):
        agent.part("user", type="text", text="Hi", metadata={MESSAGE_KEY: "m1"})
    listed = [(event.event["kind"], event.message_id) for event in agent.events[1:]]
    assert listed == [("turn-started", None), ("prompt", "m1")]


def test_tokens_are_counted_once_and_not_again_in_a_fork(agent):
    for created in (20, 20, 5):
        agent.part(created=created, type="step-finish", tokens=TOKENS)
    assert [tuple(e.usage.tokens) for e in agent.events if e.usage] == [(100, 20, 50, 2, 0)]


def test_a_conversation_that_the_ui_does_not_show_is_not_the_main_one(agent):
    agent.conversations.is_at_home = False
    agent.emit("session.created", "hidden", info={"id": "hidden"})
    assert agent.state.claude_session_id == "main"


def test_a_conversation_that_is_left_at_work_becomes_a_subagent(agent):
    agent.status("busy")
    agent.emit("session.created", "new", info={"id": "new"})
    assert (agent.state.claude_session_id, list(agent.state.live_subagents)) == ("new", ["main"])
    agent.status("idle")
    assert not agent.state.live_subagents


@pytest.mark.parametrize(
    "event",
    [
        {"type": "brand.new", "properties": {"x": 1}},
        {"type": "brand.new", "properties": [1]},
        {"type": "session.created", "properties": {"info": 7}},
        {"type": "session.error", "properties": {}},
        {"type": "message.updated", "properties": {"info": None}},
        {"type": "message.part.updated", "properties": {"part": "text"}},
        {},
    ],
)
def test_an_unknown_or_malformed_event_is_kept_and_changes_nothing(agent, event):
    agent.conversations.take(event)
    kept = agent.events[-1].event
    assert (kept["kind"], kept["payload"].get("original", {})) == (
        "other",
        event.get("properties", {}),
    )
    assert agent.state.phase == "ready"


def test_a_status_that_cannot_be_read_is_left_to_polling(agent):
    with pytest.raises(MALFORMED):
        agent.emit("session.status", status="busy")


@pytest.mark.parametrize(
    ("state", "status"),
    [
        ({"status": "completed", "metadata": {"exit": 0}}, "ok"),
        ({"status": "completed", "metadata": {"exit": 2}}, "error"),
        ({"status": "error", "error": "The user rejected permission to use this"}, "denied"),
        ({"status": "error", "error": "Aborted", "metadata": {"interrupted": True}}, "interrupted"),
    ],
)
def test_a_call_ends_with_its_status(state, status):
    state = state | {"input": {}, "time": {"start": 1, "end": 3}}
    assert calls.ended({"tool": "bash", "callID": "c", "state": state}, CWD).status == status


def test_a_request_shows_all_that_it_would_allow():
    def shown(permission, **about):
        asked = {"permission": permission, "patterns": ["/etc/*"], "metadata": about}
        return calls.request(asked, CWD).input

    moved = {"filePath": "/work/a", "movePath": "/work/b", "patch": "-x\n", "type": "move"}
    change = {"path": "a", "movedTo": "b", "action": "edit", "diff": "-x\n"}
    assert shown("edit", files=[moved]) == {"changes": [change]}
    assert shown("external_directory", command="ls") == {"patterns": "/etc/*", "command": "ls"}


def test_a_refused_question_carries_its_reason():
    asked = {"id": "q", "questions": [{}]}
    assert calls.answer(asked, Reply(allow=False))[0] == "question.reject"
    assert "Not now" in str(calls.answer(asked, Reply(allow=False, message="Not now")))
