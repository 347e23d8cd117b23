"""Finds what a request would overwrite. The call itself holds only the new content."""

import asyncio
from dataclasses import dataclass

from shepherd.domain import displays
from shepherd.domain.errors import BadInput, ToolFailed
from shepherd.domain.responses import ExistingFile
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.tokens import redact
from shepherd.hosts import existing_files
from shepherd.hosts.registry import HostRegistry
from shepherd.providers import registry as providers
from shepherd.store import requests
from shepherd.store.database import Database

_TIMEOUT_S = 10


@dataclass(eq=False)
class Overwrites:
    _db: Database
    _hosts: HostRegistry
    _operator_token: str | None

    async def existing_file(self, session: SessionRecord, request: OpenRequest) -> ExistingFile:
        details = requests.input_of(self._db, request.id)
        display = providers.of(session).describe_call(request.tool_name, details)
        if (change := displays.whole_file(display)) is None:
            raise BadInput("That request does not write a whole file, so it replaces no file.")
        if session.workspace is None:
            return existing_files.unknown("This agent may be running on another machine.")
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                found = await self._hosts.of(session).read_file(session, change["path"])
        except TimeoutError:
            return existing_files.unknown(f"Reading it took over {_TIMEOUT_S} s.")
        except ToolFailed as error:
            return existing_files.unknown(str(error))
        if found["content"]:
            found["content"] = redact(found["content"].encode(), self._operator_token).decode()
        return found
