"""An agent's conversation as readable text."""

import asyncio
import os
from pathlib import Path

from shepherd.claude import conversation, files
from shepherd.domain import shapes
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact


def config_folder(session: SessionRecord) -> files.Folder:
    """Return where the agent's transcripts are. An external one most likely shares the server's."""
    path = Path(session.claude_config_dir or files.config_dir(os.environ))
    return files.Folder(path, session.sandboxed)


async def read(
    session: SessionRecord, before: int | None, after: int | None
) -> shapes.Conversation:
    claude_session_id = session.state.claude_session_id
    config = config_folder(session)

    def read_page() -> conversation.Page:
        with files.open_transcript(config, claude_session_id) as file:
            if after is not None:
                return conversation.page_after(file, after)
            return conversation.page_before(file, before)

    start, end, items = await asyncio.to_thread(read_page)
    for item in items:
        item["text"] = redact(item["text"].encode()).decode()
    return {"claudeSessionId": claude_session_id, "start": start, "end": end, "items": items}
