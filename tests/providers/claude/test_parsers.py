"""Properties of what reads hook bodies and transcripts, and of what is typed."""

import json
from io import BytesIO

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from shepherd.domain import responses
from shepherd.domain.errors import BadInput, TooLarge
from shepherd.domain.reducer import advance
from shepherd.domain.state import AgentState
from shepherd.providers import trimming
from shepherd.providers.claude import conversation, hook_bodies, hooks, input_box

KEYS = st.sampled_from(
    [
        "tool_name",
        "tool_input",
        "tool_response",
        "tool_use_id",
        "agent_id",
        "agent_type",
        "questions",
        "question",
        "plan",
        "command",
        "background_tasks",
        "id",
        "status",
        "source",
        "reason",
        "prompt",
        "notification_type",
        "error",
        "cwd",
        "context_window",
        "context_window_size",
        "duration_ms",
        "isAsync",
        "agentId",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.just("AskUserQuestion"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)
EVENT = TypeAdapter(responses.Event)
NAMES = st.sampled_from(
    [
        "SessionStart",
        "SessionEnd",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PermissionRequest",
        "Stop",
        "StopFailure",
        "Notification",
        "SubagentStart",
        "SubagentStop",
    ]
)


@given(NAMES | VALUES, st.dictionaries(KEYS, VALUES))
def test_any_forged_body_is_taken_and_leaves_a_state_that_can_be_stored(name, fields):
    payload = {**fields, "session_id": "s", "hook_event_name": name}

    hook = hooks.read(json.dumps(payload).encode(), at=1)
    state, _ = advance(AgentState(request_prefix="x"), hook.observation)

    assert msgspec.json.decode(msgspec.json.encode(state), type=AgentState) == state
    event = EVENT.validate_json(hook.listed(1), strict=True)
    assert (event, event["payload"]) == (json.loads(hook.listed(1)), payload)


def test_a_field_of_the_wrong_type_is_left_out_and_a_long_name_is_cut():
    payload = {"session_id": "s", "tool_name": "n" * 300, "tool_input": 7, "duration_ms": 12}
    event = json.loads(hooks.read(json.dumps(payload).encode(), at=1).listed(1))
    assert (event["toolName"], event["durationMs"], event["payload"]) == ("n" * 200, 12, payload)


def test_long_output_is_shortened_for_the_spool_and_input_is_not():
    text, ends = "".join(map(str, range(100_000))), 4_000
    sent = {"session_id": "s", "tool_input": {"x": text}, "tool_response": {"x": [text]}}

    spooled = trimming.for_spooling(sent)

    [cut] = spooled["tool_response"]["x"]
    assert spooled["tool_input"] == {"x": text}
    assert (cut[:ends], cut[-ends:], len(cut) < len(text)) == (text[:ends], text[-ends:], True)


@pytest.mark.parametrize("number", [b"NaN", b"-Infinity", b"1e999"])
def test_a_number_that_is_not_finite_is_refused(number):
    with pytest.raises(BadInput):
        hook_bodies.parse(b'{"session_id": "s", "x": %b}' % number)


def test_a_body_that_grows_past_the_limit_when_repaired_is_refused():
    with pytest.raises(TooLarge, match="16 MiB"):
        hook_bodies.parse(b'{"session_id": "s", "x": "%b"}' % (b"\xff" * 6_000_000))


def test_half_a_surrogate_pair_does_not_lose_the_event():
    assert hook_bodies.parse(b'{"session_id": "s", "x": "cut \\ud83d"}')[0]["x"] == "cut \ufffd"


@pytest.mark.parametrize("depth", [200, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(TooLarge, match="levels deep"):
        hook_bodies.parse(b'{"session_id": "s", "x": %b%b}' % (b"[" * depth, b"]" * depth))


@given(st.text() | st.text("!\\ \r\n\x1b[201~\x03\x9bexit", max_size=12))
def test_typed_text_holds_no_keys(text):
    typed = input_box.as_typed(text)
    assert not any((c < " " and c not in "\n\t") or "\x7f" <= c <= "\x9f" for c in typed)
    assert not typed.startswith("!")
    assert typed.endswith(" ")
    assert typed.strip() != "exit"


def line(text):
    entry = {"type": "user", "timestamp": "2026-01-01T00:00:00Z", "message": {"content": text}}
    return json.dumps(entry).encode() + b"\n"


@given(st.lists(st.integers(0, 40_000) | st.binary(max_size=9), max_size=120), st.integers(0, 40))
def test_paging_a_transcript_either_way_gives_each_message_once(parts, cut):
    lines = [
        line(f"{n} " + "x" * part) if isinstance(part, int) else part + b"\n"
        for n, part in enumerate(parts)
    ]
    file = BytesIO(b"".join(lines) + line("half written")[:cut])
    expected = [str(n) for n, part in enumerate(parts) if isinstance(part, int)]

    page = conversation.page_before(file, None)
    items, end = page.items, page.end
    while page.start:
        page = conversation.page_before(file, page.start)
        items = page.items + items

    assert [item["text"].split()[0] for item in items] == expected
    assert conversation.page_after(file, 0) == (0, end, items)
