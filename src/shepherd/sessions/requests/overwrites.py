"""Finds what an agent's Write would replace. The call itself holds only the new content."""

import asyncio
from pathlib import Path

from shepherd.cluster import node_wire
from shepherd.cluster.nomad_host import NomadHost
from shepherd.domain.errors import BadInput, ToolFailed
from shepherd.domain.responses import ExistingFile
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.tokens import redact
from shepherd.hosts import existing_files
from shepherd.providers.claude.tool_calls import written_path
from shepherd.store import requests
from shepherd.store.database import Database

_TIMEOUT_S = 10


class Overwrites:
    def __init__(self, db: Database, nomad: NomadHost, operator_token: str | None) -> None:
        self._db, self._nomad, self._operator_token = db, nomad, operator_token

    async def existing_file(self, session: SessionRecord, request: OpenRequest) -> ExistingFile:
        path = written_path(request.tool_name, requests.input_of(self._db, request.id))
        if path is None:
            raise BadInput("That request is not for the Write tool, so it replaces no file.")
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                found = await self._read(session, path)
        except TimeoutError:
            return existing_files.unknown(f"Reading it took over {_TIMEOUT_S} s.")
        except ToolFailed as error:
            return existing_files.unknown(str(error))
        if found["content"]:
            found["content"] = redact(found["content"].encode(), self._operator_token).decode()
        return found

    async def _read(self, session: SessionRecord, path: str) -> ExistingFile:
        if session.workspace is None:
            return existing_files.unknown("This agent may be running on another machine.")
        if session.host != "local":
            return await self._nomad.link_of(session).ask(node_wire.ReadFile(path), ExistingFile)
        workspace = Path(session.workspace.path)
        return await asyncio.to_thread(
            existing_files.read, path, workspace, sandboxed=session.sandboxed
        )
