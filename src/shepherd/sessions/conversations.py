"""An agent's conversation as readable text."""

import asyncio
from itertools import takewhile

from shepherd.domain import responses
from shepherd.domain.errors import NotFound
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.hook_parts import Image, Page, Result, Transcripts
from shepherd.sessions import timeline_conversations
from shepherd.store.database import Database
from shepherd.system.folders import Folder


async def read(
    db: Database,
    session: SessionRecord,
    before: int | None,
    after: int | None,
    wanted: str | None = None,
) -> responses.Conversation:
    """Read a page of the current conversation, or of the earlier one that is ``wanted``."""
    features.require(providers.of(session), "conversation")
    claude_session_id = _conversation_id(session, wanted)
    originals = _originals(session, claude_session_id)
    first = originals[-1][0] if originals else claude_session_id
    earlier = list(takewhile(lambda key: key != first, session.conversations))
    if (transcripts := providers.of(session).transcripts) is None:
        page = await db.reader.run(
            lambda reads: timeline_conversations.read_page(
                reads, session.id, claude_session_id, before, after, originals
            )
        )
        page["previousId"] = earlier[-1] if earlier and page["start"] == 0 else None
        return page
    config = transcripts.folder_of(session)

    def read_page() -> tuple[Page, list[Result]]:
        with transcripts.open(config, claude_session_id) as file:
            if after is None:
                page = transcripts.page_before(file, before)
            else:
                page = transcripts.page_after(file, after)
            return page, transcripts.results_between(file, page.start, page.end)

    (start, end, items), results = await asyncio.to_thread(read_page)
    previous_id = None
    if start == 0 and earlier:
        previous_id = await asyncio.to_thread(_last_with_transcript, transcripts, config, earlier)
    for item in items:
        item["text"] = redact(item["text"].encode()).decode()
    outcomes: dict[str, responses.CallOutcome] = {}
    for call_id, status, error in results:
        outcomes[call_id] = {"status": status}
        if error:
            outcomes[call_id]["error"] = redact(error.encode()).decode()
    return {
        "conversationId": claude_session_id,
        "claudeSessionId": claude_session_id,
        "previousId": previous_id,
        "start": start,
        "end": end,
        "items": items,
        "outcomes": outcomes,
    }


async def read_image(session: SessionRecord, image_id: str, wanted: str | None = None) -> Image:
    claude_session_id = _conversation_id(session, wanted)

    def find() -> Image | None:
        if (transcripts := providers.of(session).transcripts) is None:
            return None
        with transcripts.open(transcripts.folder_of(session), claude_session_id) as file:
            return transcripts.image_at(file, image_id)

    if image := await asyncio.to_thread(find):
        return image
    raise NotFound("That conversation has no such image. Take the id from an item's `images`.")


def _originals(session: SessionRecord, conversation_id: str | None) -> list[tuple[str, int]]:
    """List the conversations that one continues after rewinds, each with its last kept event."""
    found: dict[str, int] = {}
    position = session.originals.get(conversation_id or "")
    while position and position.conversation_id not in found:
        found[position.conversation_id] = min([position.event, *found.values()])
        position = session.originals.get(position.conversation_id)
    return list(found.items())


def _conversation_id(session: SessionRecord, wanted: str | None) -> str | None:
    current = session.state.claude_session_id
    if wanted and wanted != current and wanted not in session.conversations:
        raise NotFound(
            f"{session.name} has had no such conversation. Take the id from a page's `previousId`."
        )
    return wanted or current


def _last_with_transcript(
    transcripts: Transcripts, config: Folder, claude_session_ids: list[str]
) -> str | None:
    """A conversation in which nothing was said has no transcript."""
    for claude_session_id in reversed(claude_session_ids):
        with transcripts.open(config, claude_session_id) as file:
            if file.read(1):
                return claude_session_id
    return None
