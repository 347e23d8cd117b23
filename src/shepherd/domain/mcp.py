"""The MCP server that an agent gets: stateless, over Streamable HTTP, with plain JSON replies.

It runs in the sidecar, which must stay small and so cannot load the SDK.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from shepherd.domain.errors import ShepherdError
from shepherd.domain.responses import Json

SERVER_NAME = "shepherd"

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_ABOUT = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER_NAME, "version": "1"}}


class ToolCall(NamedTuple):
    request_id: Any
    name: str
    arguments: Json


class _Message(msgspec.Struct):
    method: str = ""
    id: int | str | None = None
    params: Json | None = None


def read(body: bytes, tools: Sequence[Json]) -> ToolCall | Json | None:
    """Parse a message. Return a tool call to execute, a ready reply, or None for a notification."""
    try:
        message = msgspec.json.decode(body, type=_Message)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _failure(None, -32700, "Send one JSON-RPC message.")
    params, names = message.params or {}, [tool["name"] for tool in tools]
    if message.id is None or not message.method:
        return None
    match message.method:
        case "initialize":
            asked = params.get("protocolVersion")
            version = asked if asked in _VERSIONS else _VERSIONS[0]
            return reply(message.id, {**_ABOUT, "protocolVersion": version})
        case "ping":
            return reply(message.id, {})
        case "tools/list":
            return reply(message.id, {"tools": tools})
        case "tools/call" if params.get("name") in names:
            given = params.get("arguments")
            return ToolCall(message.id, params["name"], given if isinstance(given, dict) else {})
        case "tools/call":
            return _failure(message.id, -32602, f"The tools are: {', '.join(names) or 'none'}.")
    return _failure(message.id, -32601, "Method not found")


def text_reply(call: ToolCall, said: str | ShepherdError) -> Json:
    content = [{"type": "text", "text": str(said)}]
    return reply(call.request_id, {"content": content, "isError": not isinstance(said, str)})


def problem_in(answer: Json) -> str | None:
    result = answer["result"]
    return str(result["content"][0]["text"]) if result.get("isError") else None


def reply(request_id: Any, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def _failure(request_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
