"""Copies a conversation up to a checkpoint, with OpenCode's own API and commands."""

import secrets

from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.providers import copying
from shepherd.providers.opencode.channel import Channel

_RANDOM_CHARS = 8  # An id starts with its time, which orders it, and ends with 14 random ones.


async def copy_own(channel: Channel, source: ConversationSource) -> Json:
    """Copy a conversation that belongs to this folder. Raises Refused."""
    original = source.position.conversation_id
    messages = await channel.call("session.messages", sessionID=original)
    later = messages[_kept_count(messages, source) :]
    before = {"messageID": later[0]["info"]["id"]} if later else {}
    return dict(await channel.call("session.fork", sessionID=original, **before))


async def copy_parents(channel: Channel, source: ConversationSource, workspace: str) -> Json:
    """Copy another workspace's conversation into this one. Raises Refused.

    OpenCode 1.19 serves each call about a conversation from that conversation's folder. The API
    would therefore load the parent's workspace, and the copy would go on working there.
    """
    original = source.position.conversation_id
    exported = await channel.call("ui.exported", sessionID=original, inJournal=source.is_private)
    messages = exported["messages"][: _kept_count(exported["messages"], source)]
    move = copying.path_rewriter(source.workspaces, workspace)
    for message in messages:  # Reasoning may be signed, so it cannot be rewritten.
        message["parts"] = [
            part
            for part in message["parts"]
            if part["type"] != "reasoning" or move(part["text"]) == part["text"]
        ]
    own_ids = (each["id"] for message in messages for each in (message["info"], *message["parts"]))
    new_ids = {
        old: old[:-_RANDOM_CHARS] + secrets.token_hex(_RANDOM_CHARS // 2)
        for old in (original, *own_ids)
    }
    # What the parent has spent, shared or reverted does not apply to the copy.
    left_out = ("cost", "tokens", "share", "revert", "summary", "permission")
    info = {key: value for key, value in exported["info"].items() if key not in left_out}
    copy = copying.with_paths(
        {"info": info, "messages": messages}, lambda text: new_ids.get(text) or move(text)
    )
    await channel.call("ui.add", **copy)
    return dict(await channel.call("session.get", sessionID=new_ids[original]))


def _kept_count(messages: list[Json], source: ConversationSource) -> int:
    for number, message in enumerate(messages):
        info = message["info"]
        if info["role"] == "user" and info["time"]["created"] > source.position.until:
            return number
    return len(messages)
