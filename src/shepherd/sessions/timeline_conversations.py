"""Reads the conversation of an agent that has an adapter, which is a part of its timeline.

A page's `start` and `end` are event numbers.
"""

from collections.abc import Sequence

from shepherd.domain import responses
from shepherd.store import timeline
from shepherd.store.reader import Reads

_PAGE_EVENTS = 200
_MAX_TEXT_CHARS = 50_000
_MAX_ERROR_CHARS = 2_000
_KINDS = ("prompt", "answer", "notice", "tool-started", "tool-ended", "turn-ended")
_ROLES: dict[str, responses.Role] = {"prompt": "user", "answer": "assistant", "notice": "notice"}


def read_page(
    db: Reads,
    session_id: str,
    conversation: str | None,
    before: int | None,
    after: int | None,
    originals: Sequence[tuple[str, int]] = (),
) -> responses.Conversation:
    events = timeline.of_main_agent(
        db, session_id, conversation or "", _KINDS, before, after, _PAGE_EVENTS, originals
    )
    is_first = after is None and len(events) < _PAGE_EVENTS
    page: responses.Conversation = {
        "conversationId": conversation,
        "claudeSessionId": conversation,
        "previousId": None,
        "start": after if after is not None else 0 if is_first else events[0]["seq"] - 1,
        "end": events[-1]["seq"] if events else after or before or 0,
        "items": list(filter(None, map(_item, events))),
        "outcomes": {},
    }
    for event in events:
        if event["kind"] == "tool-ended" and "status" in event:
            outcome = page["outcomes"][event.get("toolUseId", "")] = {"status": event["status"]}
            if event["status"] != "ok" and (output := event["payload"].get("output")):
                outcome["error"] = output[:_MAX_ERROR_CHARS]
    return page


def _item(event: responses.Event) -> responses.ConversationItem | None:
    kind, text = event["kind"], event["payload"].get("text", "")
    item: responses.ConversationItem = {
        "id": f"{event['seq']}.0",
        "role": _ROLES.get(kind, "notice"),
        "text": text[:_MAX_TEXT_CHARS],
        "at": event["receivedAt"],
    }
    if kind == "tool-started":
        item["role"], item["text"] = "tool", event.get("summary", "")
        item["toolName"], item["toolUseId"] = event.get("toolName", ""), event.get("toolUseId", "")
    elif kind == "tool-ended" or event.get("reason") == "finished":
        return None
    elif event.get("reason") == "interrupted":
        item["text"] = "The turn was interrupted."
    if len(text) > _MAX_TEXT_CHARS:
        item["truncated"] = True
    return item
