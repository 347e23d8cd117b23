"""Every hook event of every session, numbered from 1 within its session."""

import msgspec

from shepherd.claude.trimming import LISTED_WHOLE_BYTES, for_keeping
from shepherd.domain.shapes import Event, Json
from shepherd.store.database import Database
from shepherd.store.reader import Reads

_encode = msgspec.json.Encoder().encode


def append(db: Database, session_id: str, event: Event, payload: Json, text: bytes = b"") -> bytes:
    """Store an event, and return it as JSON. ``text`` is the payload's JSON, if that is at hand."""
    is_verbatim = text and "truncated" not in event and len(text) <= LISTED_WHOLE_BYTES
    encoded = _encode({**event, "payload": msgspec.Raw(text)} if is_verbatim else event)
    if "truncated" in event:
        whole = msgspec.json.encode(for_keeping(payload))
        db.write("INSERT INTO events VALUES (?, ?, ?, ?)", session_id, event["seq"], encoded, whole)
    else:  # sqlite3 looks for an adapter for each `bytes` and each None.
        row = (session_id, event["seq"], bytearray(encoded))
        db.write_batched("INSERT INTO events VALUES (?, ?, ?, NULL)", row)
    return encoded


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
