"""Every hook event of every session, numbered from 1 within its session."""

import msgspec

from shepherd.domain.shapes import Event
from shepherd.store.database import Database
from shepherd.store.reader import Reads


def append(db: Database, session_id: str, seq: int, listed: bytes, whole: bytes | None) -> None:
    """Store an event's JSON, and its payload's where the event has only part of it."""
    if whole:
        db.write("INSERT INTO events VALUES (?, ?, ?, ?)", session_id, seq, listed, whole)
    else:  # sqlite3 looks for an adapter for each `bytes` and each None.
        row = (session_id, seq, bytearray(listed))
        db.write_batched("INSERT INTO events VALUES (?, ?, ?, NULL)", row)


def listed(db: Database, session_id: str, seq: int) -> bytes | None:
    rows = db.read("SELECT listed FROM events WHERE session_id = ? AND seq = ?", session_id, seq)
    return rows[0][0] if rows else None


def page(db: Reads, session_id: str, after: int, limit: int) -> bytes:
    """Return a JSON array of events, oldest first."""
    sql = "SELECT listed FROM events WHERE session_id = ? AND seq > ? ORDER BY seq LIMIT ?"
    return b"[%b]" % b",".join(event for (event,) in db.read(sql, session_id, after, limit))


def page_before(db: Reads, session_id: str, after: int, before: int, limit: int) -> bytes:
    """Return the latest events between two, as `page` does."""
    sql = "SELECT listed FROM events WHERE session_id = ? AND seq > ? AND seq < ? ORDER BY seq DESC"
    rows = db.read(f"{sql} LIMIT ?", session_id, after, before, limit)
    return b"[%b]" % b",".join(event for (event,) in reversed(rows))


def whole(db: Database, session_id: str, seq: int) -> Event | None:
    sql = "SELECT listed, whole_payload FROM events WHERE session_id = ? AND seq = ?"
    for encoded, payload in db.read(sql, session_id, seq):
        event: Event = msgspec.json.decode(encoded)
        if event.pop("truncated", False):
            event["payload"] = msgspec.json.decode(payload)
        return event
    return None
