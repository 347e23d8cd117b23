"""An agent's conversation as readable text."""

import asyncio
import os
from pathlib import Path
from typing import BinaryIO

from shepherd.domain import responses
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact
from shepherd.providers.claude import call_results, conversation, files


def config_folder(session: SessionRecord) -> files.Folder:
    """Return the folder of the agent's transcripts. If it is unknown, assume the server's."""
    path = Path(session.claude_config_dir or files.config_dir(os.environ))
    return files.Folder(path, session.sandboxed)


def open_transcript(session: SessionRecord) -> BinaryIO:
    return files.open_transcript(config_folder(session), session.state.claude_session_id)


async def read(
    session: SessionRecord, before: int | None, after: int | None
) -> responses.Conversation:
    claude_session_id = session.state.claude_session_id
    config = config_folder(session)

    def read_page() -> tuple[conversation.Page, list[call_results.Result]]:
        with files.open_transcript(config, claude_session_id) as file:
            if after is None:
                page = conversation.page_before(file, before)
            else:
                page = conversation.page_after(file, after)
            return page, call_results.results_between(file, page.start, page.end)

    (start, end, items), results = await asyncio.to_thread(read_page)
    for item in items:
        item["text"] = redact(item["text"].encode()).decode()
    outcomes: dict[str, responses.CallOutcome] = {}
    for call_id, status, error in results:
        outcomes[call_id] = {"status": status}
        if error:
            outcomes[call_id]["error"] = redact(error.encode()).decode()
    return {
        "claudeSessionId": claude_session_id,
        "start": start,
        "end": end,
        "items": items,
        "outcomes": outcomes,
    }
