"""Keeps an agent from changing files until its steps are approved, with or without the server."""

import asyncio

import msgspec

from shepherd.domain import queue_tools
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.wire import Approval, Kind

SERVER_TIMEOUT_S = 3


class ApprovalGate:
    def __init__(self, holds: Holds, *, approved: bool) -> None:
        self._holds = holds
        self._verdict = Approval(approved, 0)
        self._last_write = 0

    def update(self, verdict: Approval) -> None:
        self._verdict = verdict

    @property
    def is_open(self) -> bool:
        """A verdict from before the last rewrite says nothing of the steps as they now stand."""
        return self._verdict.approved and self._verdict.up_to >= self._last_write

    async def serve_mcp(self, body: bytes) -> bytes | None:
        """Answer an MCP message. A tool call goes through the spool, so it is never lost."""
        call = queue_tools.read(body)
        if not isinstance(call, queue_tools.ToolCall):
            return None if call is None else msgspec.json.encode(call)
        number, response = self._holds.open(body, kind=Kind.QUEUE_CALL)
        if call.name == queue_tools.WRITE:
            self._last_write = number
        await asyncio.wait((response,), timeout=SERVER_TIMEOUT_S)
        self._holds.drop(number)
        if response.result() != b"{}":
            return response.result()
        words = "Saved. Shepherd's server is not answering, and will take this in when it is back."
        if call.name == queue_tools.WRITE:
            words += " End your turn now; you will be told when to go on."
        return msgspec.json.encode(queue_tools.text_reply(call, words))
