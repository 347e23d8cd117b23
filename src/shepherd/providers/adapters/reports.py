"""What an adapter reports, and the reply that it gets to a request.

Sidecars outlive upgrades, so add kinds and fields but change none. A report is as untrusted as the
agent that it describes.
"""

import json
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from shepherd.domain.observations import Ending
from shepherd.domain.responses import CallStatus, DialogKind, EventKind, Json
from shepherd.providers import trimming

_MAX_NAME_CHARS = 200

Name = Annotated[str, Meta(max_length=_MAX_NAME_CHARS)]
Count = Annotated[int, Meta(ge=0, le=10**9)]
Time = Annotated[int, Meta(ge=0, lt=2**53)]

# The timeline has none of these four.
Kind = Literal[EventKind, "usage", "limits", "refusal", "channel-lost"]

_MAX_BYTES = 4 * 1024 * 1024


class Usage(Struct):
    """The tokens of one model message. A repeat with the same id is counted once."""

    id: Name
    model: Name
    input: Count  # Without those that were read from or written to the cache.
    output: Count  # With those for reasoning.
    cache_read: Count = 0
    cache_write: Count = 0
    context_size: Count | None = None


class Window(Struct):
    minutes: Count
    used_pct: Annotated[float, Meta(ge=0, le=1_000)]
    resets_at: Time


class Report(Struct, omit_defaults=True):
    kind: Kind
    name: Name = ""  # The CLI's own name for the event.
    conversation: Name = ""  # The main agent's, also in a sub-agent's report.
    agent_id: Name = ""
    agent_type: Name = ""
    text: str = ""  # The prompt, the answer, the error, or a sub-agent's description.
    message_id: Name | None = None
    call_id: Name = ""
    tool: Name = ""
    # A command has `command`, and may have `description` and `cwd`. An edit has `changes: [{path,
    # diff}]`, each of which may have `movedTo` and the `action` `create` or `delete`. A question
    # has `questions: [{question, header, options: [{label, description}], multiSelect}]`.
    input: Json = {}
    output: str = ""
    read_only: bool = False
    status: CallStatus | None = None
    duration_ms: Count | None = None
    is_late: bool = False  # The call's turn had ended before it did.
    request: DialogKind = "permission"
    ending: Ending = "finished"
    commands: dict[Name, str] = {}  # By call id, those that still run at the end of the turn.
    plan: str = ""
    resets_at: Time | None = None
    goes_on: bool = False  # The CLI waits for that reset, and then goes on by itself.
    usage: Usage | None = None
    windows: list[Window] = []
    original: Any = None  # The event as the CLI sent it.


class Reply(Struct, kw_only=True):
    allow: bool
    message: str = ""  # Why not.
    answers: list[str] = []  # One for each question.


def for_spooling(report: Report) -> bytes:
    """Encode a report, with long texts cut and half characters replaced."""
    fields = msgspec.to_builtins(report)
    for key in fields.keys() & {"name", "call_id", "tool", "agent_type"}:
        fields[key] = fields[key][:_MAX_NAME_CHARS]
    for key in fields.keys() & {"output", "original"}:
        fields[key] = trimming.for_keeping({"tool_response": fields[key]})["tool_response"]
    body = json.dumps(fields, ensure_ascii=False)
    if len(body) > _MAX_BYTES:
        body = json.dumps(trimming.for_keeping(fields), ensure_ascii=False)
    return body.encode(errors="replace")
