"""The outbox: the messages that are queued for agents or have been sent to them."""

import msgspec

from shepherd.domain.messages import MessageRecord
from shepherd.store.database import Database
from shepherd.store.reader import Reads


def save(db: Database, message: MessageRecord) -> None:
    db.write(
        "INSERT INTO messages VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
        *(message.id, message.session_id, message.state, msgspec.json.encode(message)),
    )


def of_session(db: Database, session_id: str) -> list[MessageRecord]:
    sql = "SELECT record FROM messages WHERE session_id = ? ORDER BY rowid"
    return db.records(MessageRecord, sql, session_id)


def delivered(db: Reads, session_id: str) -> list[MessageRecord]:
    sql = "SELECT record FROM messages WHERE session_id = ? AND state = 'delivered'"
    return [msgspec.json.decode(row, type=MessageRecord) for (row,) in db.read(sql, session_id)]


def find(db: Database, session_id: str, message_id: str) -> MessageRecord | None:
    sql = "SELECT record FROM messages WHERE id = ? AND session_id = ?"
    return db.record(MessageRecord, sql, message_id, session_id)


def last_typed(db: Database, session_id: str) -> MessageRecord | None:
    """Return the latest message that was typed and has since been delivered or has failed."""
    sql = (
        "SELECT record FROM messages WHERE session_id = ? AND state IN ('delivered', 'failed') "
        "ORDER BY rowid DESC LIMIT 1"
    )
    message = db.record(MessageRecord, sql, session_id)
    return message if message and message.typed_in_run else None


def queued(db: Database) -> list[MessageRecord]:
    sql = "SELECT record FROM messages WHERE state = 'queued' ORDER BY rowid"
    return db.records(MessageRecord, sql)
