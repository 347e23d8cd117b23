"""Serves an agent's MCP tools. A call goes through the spool, so it is never lost or repeated."""

import asyncio

import msgspec

from shepherd.domain import lead_tools, mcp, queue_tools
from shepherd.domain.agent_tools import tools_for
from shepherd.sidecar.approval import ApprovalGate
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.wire import Kind

SERVER_TIMEOUT_S = 3

_SAVED = "Saved. Shepherd's server is not answering, and will take this in when it is back."
_WITHOUT_SERVER = {
    queue_tools.WRITE: f"{_SAVED} End your turn now; you will be told when to go on.",
    lead_tools.ADD: f"{_SAVED} Do not add it again. You will then get a message with its id.",
    **dict.fromkeys(
        (lead_tools.LIST, lead_tools.RESULT), "Shepherd's server is not answering. Ask again later."
    ),
}


class McpEndpoint:
    def __init__(self, holds: Holds, gate: ApprovalGate | None, *, lead: bool) -> None:
        self._holds, self._gate = holds, gate
        self._tools = tools_for(build_queue=gate is not None, lead=lead)

    async def serve(self, body: bytes) -> bytes | None:
        """Return the reply to a message, or None for a notification."""
        call = mcp.read(body, self._tools)
        if not isinstance(call, mcp.ToolCall):
            return None if call is None else msgspec.json.encode(call)
        number, response = self._holds.open(body, kind=Kind.QUEUE_CALL)
        if self._gate and call.name == queue_tools.WRITE:
            self._gate.last_write = number
        await asyncio.wait((response,), timeout=SERVER_TIMEOUT_S)
        self._holds.drop(number)
        if response.result() != b"{}":
            return response.result()
        return msgspec.json.encode(mcp.text_reply(call, _WITHOUT_SERVER.get(call.name, _SAVED)))
