"""Every hook event of every session, numbered from 1 within its session."""

import msgspec

from shepherd.domain.shapes import Event, Json
from shepherd.store.database import Database


def append(db: Database, session_id: str, event: Event, payload: Json) -> msgspec.Raw:
    """Store an event, and return it as JSON."""
    listed = msgspec.json.encode(event)
    whole = msgspec.json.encode(payload) if event.get("truncated") else None
    db.write("INSERT INTO events VALUES (?, ?, ?, ?)", session_id, event["seq"], listed, whole)
    return msgspec.Raw(listed)


def page(db: Database, session_id: str, after: int, limit: int) -> bytes:
    """Return a JSON array of events, oldest first."""
    sql = "SELECT listed FROM events WHERE session_id = ? AND seq > ? ORDER BY seq LIMIT ?"
    return b"[%b]" % b",".join(listed for (listed,) in db.read(sql, session_id, after, limit))


def page_before(db: Database, session_id: str, after: int, before: int, limit: int) -> bytes:
    """Return the latest events between two, as `page` does."""
    sql = "SELECT listed FROM events WHERE session_id = ? AND seq > ? AND seq < ? ORDER BY seq DESC"
    rows = db.read(f"{sql} LIMIT ?", session_id, after, before, limit)
    return b"[%b]" % b",".join(listed for (listed,) in reversed(rows))


def whole(db: Database, session_id: str, seq: int) -> Event | None:
    sql = "SELECT listed, whole_payload FROM events WHERE session_id = ? AND seq = ?"
    for listed, payload in db.read(sql, session_id, seq):
        event: Event = msgspec.json.decode(listed)
        if event.pop("truncated", False):
            event["payload"] = msgspec.json.decode(payload)
        return event
    return None
