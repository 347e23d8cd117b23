"""Every hook event of every session, numbered from 1 within its session."""

from collections.abc import Sequence

import msgspec

from shepherd.domain.responses import Event
from shepherd.store.database import Database
from shepherd.store.reader import Reads

_SCAN_PAGE = 500
# The cheap substring search avoids parsing the JSON of most events.
_IS_FAILURE = """
    (instr(listed, CAST('"status":"error"' AS BLOB))
        OR instr(listed, CAST('"status":"denied"' AS BLOB))
        OR instr(listed, CAST('"event":"StopFailure"' AS BLOB)))
    AND (json_extract(CAST(listed AS TEXT), '$.status') IN ('error', 'denied')
        OR json_extract(CAST(listed AS TEXT), '$.event') = 'StopFailure')
"""


class _Ending(msgspec.Struct, rename="camel"):
    seq: int
    received_at: int
    tool_use_id: str = ""
    status: str = ""


def append(db: Database, session_id: str, seq: int, listed: bytes, whole: bytes | None) -> None:
    """Store an event's JSON, and also its full payload if the event has a truncated one."""
    db.write("INSERT INTO events VALUES (?, ?, ?, ?)", session_id, seq, listed, whole or None)


def listed(db: Database, session_id: str, seq: int) -> bytes | None:
    rows = db.read("SELECT listed FROM events WHERE session_id = ? AND seq = ?", session_id, seq)
    return rows[0][0] if rows else None


def page(
    db: Reads, session_id: str, after: int, limit: int, *, only_failures: bool = False
) -> bytes:
    """Return a JSON array of events, oldest first."""
    sql = f"{_select(only_failures)} AND seq > ? ORDER BY seq LIMIT ?"
    return b"[%b]" % b",".join(event for (event,) in db.read(sql, session_id, after, limit))


def page_before(
    db: Reads, session_id: str, after: int, before: int, limit: int, *, only_failures: bool = False
) -> bytes:
    """Like `page`, but return the latest events between two sequence numbers."""
    sql = f"{_select(only_failures)} AND seq > ? AND seq < ? ORDER BY seq DESC LIMIT ?"
    rows = db.read(sql, session_id, after, before, limit)
    return b"[%b]" % b",".join(event for (event,) in reversed(rows))


def ended_calls(db: Reads, session_id: str, since: int) -> set[str]:
    """Return the ids of the tool calls that have ended since a time. Some may be older."""
    found, before = set(), 2**62
    while True:
        listed = page_before(db, session_id, 0, before, _SCAN_PAGE)
        events = msgspec.json.decode(listed, type=list[_Ending])
        found |= {event.tool_use_id for event in events if event.status}
        if all(event.received_at < since for event in events):
            return found
        before = events[0].seq


def whole(db: Database, session_id: str, seq: int) -> Event | None:
    sql = "SELECT listed, whole_payload FROM events WHERE session_id = ? AND seq = ?"
    return next((_whole(*row) for row in db.read(sql, session_id, seq)), None)


def of_main_agent(
    db: Reads,
    session_id: str,
    conversation: str,
    kinds: Sequence[str],
    before: int | None,
    after: int | None,
    limit: int,
) -> list[Event]:
    """Return whole events, oldest first: those next after one number, or last up to another."""
    text, order = "CAST(listed AS TEXT)", "DESC" if after is None else "ASC"
    sql = f"""
        SELECT listed, whole_payload FROM events WHERE session_id = ? AND seq > ? AND seq <= ?
        AND json_extract({text}, '$.sessionId') = ? AND json_extract({text}, '$.agentId') IS NULL
        AND json_extract({text}, '$.kind') IN ({", ".join("?" * len(kinds))})
        ORDER BY seq {order} LIMIT ?
    """
    last = 2**62 if before is None or after is not None else before
    rows = db.read(sql, session_id, after or 0, last, conversation, *kinds, limit)
    return sorted((_whole(*row) for row in rows), key=lambda event: event["seq"])


def _whole(listed: bytes, payload: bytes | None) -> Event:
    event: Event = msgspec.json.decode(listed)
    if event.pop("truncated", False) and payload:
        event["payload"] = msgspec.json.decode(payload)
    return event


def _select(only_failures: bool) -> str:
    sql = "SELECT listed FROM events WHERE session_id = ?"
    return f"{sql} AND {_IS_FAILURE}" if only_failures else sql
