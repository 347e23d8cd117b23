"""Deletes expired rows. Each call handles one small batch, to keep the event loop responsive."""

from bisect import bisect_left

import msgspec

from shepherd.store import timeline
from shepherd.store.database import Database

BATCH = 200
# In `usage_sums`, this prefix plus a repo's path is the session id of the repo's removed sessions.
REMOVED = "removed:"
_COUNTS = ("messages", "input", "output", "cache_read", "cache_write", "cache_write_1h")
_KEPT_CLOSED_REQUESTS = 1_000  # These are kept only to report that a late answer came too late.


class _Stamped(msgspec.Struct, rename="camel"):
    received_at: int


def first_event(db: Database, session_id: str) -> int | None:
    seq: int | None = db.read("SELECT min(seq) FROM events WHERE session_id = ?", session_id)[0][0]
    return seq


def last_event_before(db: Database, session_id: str, first: int, last: int, at: int) -> int:
    """Return the number of the last event older than ``at``, or ``first - 1`` if there is none."""

    def is_new(seq: int) -> bool:
        page = msgspec.json.decode(timeline.page(db, session_id, seq - 1, 1), type=list[_Stamped])
        return not page or page[0].received_at >= at

    if is_new(first):
        return first - 1
    return first - 1 + bisect_left(range(first, last + 1), True, key=is_new)


def delete_event_batch(db: Database, session_id: str, up_to: int) -> bool:
    """Delete a batch of the oldest events up to ``up_to``, and return whether there were any."""
    first = first_event(db, session_id)
    if first is None or first > up_to:
        return False
    last = min(up_to, first + BATCH - 1)
    db.write("DELETE FROM events WHERE session_id = ? AND seq <= ?", session_id, last)
    return True


def delete_message_batch(db: Database, row: int, older_than: int) -> int | None:
    """Delete a batch of old messages that are not queued. Return the next cursor, or None."""
    made_at = "json_extract(CAST(record AS TEXT), '$.created_at')"
    sql = f"SELECT rowid, {made_at} FROM messages WHERE rowid > ? ORDER BY rowid LIMIT 20"
    old: list[int] = [number for number, at in db.read(sql, row) if at < older_than]
    for number in old:
        db.write("DELETE FROM messages WHERE rowid = ? AND state != 'queued'", number)
    return old[-1] if old else None


def delete_request_batch(db: Database, row: int) -> int | None:
    newest = db.read("SELECT coalesce(max(rowid), 0) FROM requests")[0][0]
    sql = "SELECT rowid FROM requests WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT ?"
    rows = db.read(sql, row, newest - _KEPT_CLOSED_REQUESTS, BATCH)
    if not rows:
        return None
    last: int = rows[-1][0]
    db.write("DELETE FROM requests WHERE rowid > ? AND rowid <= ? AND input IS NULL", row, last)
    return last


def delete_usage_batch(db: Database, key: str, before_day: str, in_use: set[str]) -> str | None:
    """Delete a batch of the ids that deduplicate old model messages. Their sums are kept."""
    sql = "SELECT id, session_id, day FROM usage_messages WHERE id > ? ORDER BY id LIMIT ?"
    rows = db.read(sql, key, BATCH)
    for message_id, session_id, day in rows:
        if day < before_day and session_id not in in_use:
            db.write("DELETE FROM usage_messages WHERE id = ?", message_id)
    return rows[-1][0] if rows else None


def fold_usage(db: Database, session_id: str, repo: str) -> None:
    """Add a session's sums to those of its repo's removed sessions, by day and model."""
    added = ", ".join(f"{name} = {name} + excluded.{name}" for name in _COUNTS)
    db.write(
        f"INSERT INTO usage_sums SELECT ?, '', model, day, long, {', '.join(_COUNTS)} "
        "FROM usage_sums WHERE session_id = ? "
        f"ON CONFLICT (session_id, agent_id, model, day, long) DO UPDATE SET {added}",
        *(REMOVED + repo, session_id),
    )
    db.write("DELETE FROM usage_sums WHERE session_id = ?", session_id)


def unused_pages(db: Database) -> int:
    pages: int = db.read("PRAGMA freelist_count")[0][0]
    return pages


def bytes_of(db: Database, pages: int | None = None) -> int:
    """Return the size of this many pages, or of the whole database."""
    count = db.read("PRAGMA page_count")[0][0] if pages is None else pages
    size: int = count * db.read("PRAGMA page_size")[0][0]
    return size


def vacuum_batch(db: Database, pages: int) -> None:
    """Free a batch of pages. Python's sqlite3 frees one for each call, whatever the argument."""
    for _ in range(min(pages, BATCH // 2)):
        db.write("PRAGMA incremental_vacuum(1)")
