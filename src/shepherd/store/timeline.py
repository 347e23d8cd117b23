"""Every event of every session, numbered from 1 within its session."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec

from shepherd.domain.responses import Event
from shepherd.domain.session import SessionRecord
from shepherd.providers import registry as providers
from shepherd.store.database import Database
from shepherd.store.reader import Reads

_SCAN_PAGE = 500
_RECENT_PAGE = 20
_HAS_KIND = re.compile(rb'\{"seq":\d+,"kind":')
# For each field of an event, the values that mark a failure.
_FAILURES = {
    "status": ("error", "denied"),
    "display.ending": ("error", "limit"),
    "event": ("StopFailure",),  # An earlier release stored no display.
}
# The cheap substring search avoids parsing the JSON of most events.
_IS_FAILURE = " OR ".join(
    f"""(instr(listed, CAST('"{path.rpartition(".")[2]}":"{value}"' AS BLOB))
        AND json_extract(CAST(listed AS TEXT), '$.{path}') = '{value}')"""
    for path, values in _FAILURES.items()
    for value in values
)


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
    return _with_kind(rows[0][0]) if rows else None


def page(
    db: Reads, session_id: str, after: int, limit: int, *, only_failures: bool = False
) -> bytes:
    """Return a JSON array of events, oldest first."""
    sql = f"{_select(only_failures)} AND seq > ? ORDER BY seq LIMIT ?"
    return _as_array(db.read(sql, session_id, after, limit))


def page_before(
    db: Reads, session_id: str, after: int, before: int, limit: int, *, only_failures: bool = False
) -> bytes:
    """Like `page`, but return the latest events between two sequence numbers."""
    sql = f"{_select(only_failures)} AND seq > ? AND seq < ? ORDER BY seq DESC LIMIT ?"
    rows = db.read(sql, session_id, after, before, limit)
    return _as_array(reversed(rows))


def stored_page(
    db: Reads, session_id: str, after: int, limit: int
) -> list[tuple[int, bytes, bytes | None]]:
    """Return the next events' numbers, each with the arguments of `with_payload`."""
    sql = "SELECT seq, listed, whole_payload FROM events WHERE session_id = ? AND seq > ?"
    return db.read(f"{sql} ORDER BY seq LIMIT ?", session_id, after, limit)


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


def last_finish(db: Reads, session_id: str) -> int | None:
    """Return the number of the event with which the main agent finished, if no prompt follows."""
    before = 2**62
    while events := msgspec.json.decode(page_before(db, session_id, 0, before, _RECENT_PAGE)):
        for event in reversed(events):
            if "agentId" not in event and event["kind"] == "prompt":
                return None
            if "agentId" not in event and event["display"].get("ending") == "finished":
                return int(event["seq"])
        before = events[0]["seq"]
    return None


def whole(db: Database, session: SessionRecord, seq: int) -> Event | None:
    """Return an event with its full payload, and with the display of all of that."""
    sql = "SELECT listed, whole_payload FROM events WHERE session_id = ? AND seq = ?"
    if not (rows := db.read(sql, session.id, seq)):
        return None
    event = with_payload(*rows[0])
    described = providers.of(session).describe_event(dict(event), event["payload"], with_call=True)
    event["display"] = described["display"]
    return event


def of_main_agent(
    db: Reads,
    session_id: str,
    conversation: str,
    kinds: Sequence[str],
    before: int | None,
    after: int | None,
    limit: int,
    originals: Sequence[tuple[str, int]] = (),
) -> list[Event]:
    """Return whole events, oldest first: those next after one number, or last up to another.

    ``originals`` adds the events of other conversations, each up to a number.
    """
    text, order = "CAST(listed AS TEXT)", "DESC" if after is None else "ASC"
    parts = [(conversation, 2**62), *originals]
    sql = f"""
        SELECT listed, whole_payload FROM events WHERE session_id = ? AND seq > ? AND seq <= ?
        AND seq <= CASE json_extract({text}, '$.sessionId') {"WHEN ? THEN ? " * len(parts)} END
        AND json_extract({text}, '$.agentId') IS NULL
        AND json_extract({text}, '$.kind') IN ({", ".join("?" * len(kinds))})
        ORDER BY seq {order} LIMIT ?
    """
    last = 2**62 if before is None or after is not None else before
    rows = db.read(sql, session_id, after or 0, last, *chain(*parts), *kinds, limit)
    return sorted((with_payload(*row) for row in rows), key=lambda event: event["seq"])


def _as_array(rows: Iterable[Sequence[bytes]]) -> bytes:
    return b"[%b]" % b",".join(_with_kind(event) for (event,) in rows)


def _with_kind(listed: bytes) -> bytes:
    """Add `kind` and `display` to an event from a release that knew only the default provider."""
    if _HAS_KIND.match(listed) or "kind" in (event := msgspec.json.decode(listed)):
        return listed
    added = providers.named(providers.DEFAULT).describe_event(event, event["payload"])
    return b"%b,%b" % (listed[:-1], msgspec.json.encode(added)[1:])


def with_payload(listed: bytes, payload: bytes | None) -> Event:
    event: Event = msgspec.json.decode(_with_kind(listed))
    if event.pop("truncated", False) and payload:
        event["payload"] = msgspec.json.decode(payload)
    return event


def _select(only_failures: bool) -> str:
    sql = "SELECT listed FROM events WHERE session_id = ?"
    return f"{sql} AND ({_IS_FAILURE})" if only_failures else sql
