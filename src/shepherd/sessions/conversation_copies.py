"""Gives an agent that has been rewound or forked its copy of a conversation."""

import asyncio
import uuid

from shepherd.domain.session import SessionRecord
from shepherd.providers import copying
from shepherd.providers import registry as providers
from shepherd.system.folders import Folder

ON_SERVER = "projects/node"  # Where a config folder has the copies of a node's conversations.


async def write(session: SessionRecord, workspace_path: str, target: Folder) -> str | None:
    """Write the copy that is due, if one is. If that fails, return a note for the user."""
    source, copies = session.conversation_source, providers.of(session).copies
    if source is None or copies is None:
        return None
    new_id = str(uuid.uuid4()) if source.is_own else session.id
    try:
        size = await asyncio.to_thread(copies.write, source, target, new_id, workspace_path)
    except (copying.CannotCopy, OSError) as error:
        session.conversation_source, session.state.prompted = None, False
        return f"The conversation could not be copied, so this is a new one. {error}"
    session.copy_id = None if size is None else new_id
    session.copied_bytes = 0 if source.is_own else size or 0
    return None
