"""The agent's interface to the build queue: a system prompt, and an MCP server with two tools.

The server is stateless, and uses MCP's Streamable HTTP transport with plain JSON replies.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from shepherd.domain import build_queue
from shepherd.domain.errors import ShepherdError
from shepherd.domain.responses import Json, StepStatus

WRITE, STEP = "queue_write", "queue_step"
TOOL_NAMES = (f"mcp__shepherd__{WRITE}", f"mcp__shepherd__{STEP}")

DIRECTIVE = f"""\
This session has a build queue, which its user supervises through Shepherd.
1. First read what you need, and write your plan as a list of steps with the tool {TOOL_NAMES[0]}.
2. Until the user approves the steps you cannot change files: only reading tools and simple \
read-only commands work. Unless the tool says that the steps are approved, end your turn and wait.
3. Then work through the approved steps in order. Call {TOOL_NAMES[1]} with `active` when you \
start one, and with `done` or `skipped` when you end it.
4. If the plan must change, write it again, keeping the ids of the steps that stay. New or changed \
steps need approval again. You cannot approve them yourself."""

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_ABOUT = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shepherd", "version": "1"}}
_STATUS = {"type": "string", "enum": list(get_args(StepStatus))}
_STEP = {
    "type": "object",
    "required": ["title"],
    "properties": {
        "id": {"type": "string", "description": "Keep it to keep the step's status."},
        "title": {"type": "string", "maxLength": build_queue.MAX_TITLE_CHARS},
        "detail": {"type": "string", "maxLength": build_queue.MAX_DETAIL_CHARS},
        "status": _STATUS,
    },
}
STEPS_SCHEMA = {"type": "array", "maxItems": build_queue.MAX_STEPS, "items": _STEP}
_TOOLS = [
    {
        "name": WRITE,
        "description": "Replace all steps of the build queue. New or changed ones need approval.",
        "inputSchema": {
            "type": "object",
            "required": ["steps"],
            "properties": {"steps": STEPS_SCHEMA},
        },
    },
    {
        "name": STEP,
        "description": "Set the status of one step of the approved build queue.",
        "inputSchema": {
            "type": "object",
            "required": ["stepId", "status"],
            "properties": {"stepId": {"type": "string"}, "status": _STATUS},
        },
    },
]


class ToolCall(NamedTuple):
    request_id: Any
    name: str
    arguments: Json


class _Message(msgspec.Struct):
    method: str = ""
    id: int | str | None = None
    params: Json | None = None


def read(body: bytes) -> ToolCall | Json | None:
    """Parse a message. Return a tool call to execute, a ready reply, or None for a notification."""
    try:
        message = msgspec.json.decode(body, type=_Message)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _failure(None, -32700, "Send one JSON-RPC message.")
    params = message.params or {}
    if message.id is None or not message.method:
        return None
    match message.method:
        case "initialize":
            asked = params.get("protocolVersion")
            version = asked if asked in _VERSIONS else _VERSIONS[0]
            return _reply(message.id, {**_ABOUT, "protocolVersion": version})
        case "ping":
            return _reply(message.id, {})
        case "tools/list":
            return _reply(message.id, {"tools": _TOOLS})
        case "tools/call" if params.get("name") in (WRITE, STEP):
            given = params.get("arguments")
            return ToolCall(message.id, params["name"], given if isinstance(given, dict) else {})
        case "tools/call":
            return _failure(message.id, -32602, f"The tools are {WRITE} and {STEP}.")
    return _failure(message.id, -32601, "Method not found")


def queue_reply(call: ToolCall, queue: Json, passed_over: Sequence[str] = ()) -> Json:
    """``passed_over`` has the ids of the user's steps that the agent has skipped."""
    if queue["approved"]:
        advice = "The steps are approved."
    else:
        advice = "The steps wait for the user's approval. End your turn; you will be told to go on."
    if passed_over:
        advice += (
            " The user has edited them, and these earlier steps are still to do: "
            f"{', '.join(passed_over)}. Do them first."
        )
        queue = {**queue, "note": advice}  # Claude Code shows the model only the structured part.
    texts = (json.dumps(queue, ensure_ascii=False), advice)
    content = [{"type": "text", "text": text} for text in texts]
    return _reply(call.request_id, {"content": content, "structuredContent": queue})


def text_reply(call: ToolCall, said: str | ShepherdError) -> Json:
    content = [{"type": "text", "text": str(said)}]
    return _reply(call.request_id, {"content": content, "isError": not isinstance(said, str)})


def problem_in(reply: Json) -> str | None:
    result = reply["result"]
    return str(result["content"][0]["text"]) if result.get("isError") else None


def _reply(request_id: Any, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def _failure(request_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
