"""Gives a new session its own copy of an earlier conversation. The copy has the session's id."""

import asyncio
from pathlib import Path

from shepherd.domain.session import SessionRecord
from shepherd.providers import features
from shepherd.providers import registry as providers


async def copy_conversation(session: SessionRecord, workspace_path: str, folder: Path) -> None:
    """Write the copy into a folder of transcripts, unless an agent has been launched before."""
    source = session.earlier_conversation
    if source and session.state.claude_session_id is None and not session.was_rewound:
        write = features.transcripts_of(providers.of(session)).write_copy
        size = await asyncio.to_thread(write, source, session.id, folder, workspace_path)
        session.copied_bytes = size
