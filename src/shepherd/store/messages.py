"""The outbox: the messages that are queued for agents or have been sent to them."""

import msgspec

from shepherd.domain.responses import Message, MessageState
from shepherd.store.database import Database


class MessageRecord(msgspec.Struct, kw_only=True):
    id: str
    session_id: str
    text: str
    created_at: int
    images: list[str] = []  # The paths of the attached images.
    from_user: bool = False  # Otherwise Shepherd sent it by itself.
    state: MessageState = "queued"
    note: str | None = None  # Why the message is waiting or has failed.
    typed_in_run: int | None = None  # Stored before typing, so that it is never typed twice.
    submitted: bool = False  # A hook has reported it, though another hook may still block it.
    transcript_offset: int = 0

    def response(self) -> Message:
        return {
            "id": self.id,
            "text": self.text,
            "imageCount": len(self.images),
            "state": self.state,
            "note": self.note,
            "createdAt": self.created_at,
        }


_DECODER = msgspec.json.Decoder(MessageRecord)


def save(db: Database, message: MessageRecord) -> None:
    db.write(
        "INSERT INTO messages VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
        *(message.id, message.session_id, message.state, msgspec.json.encode(message)),
    )


def of_session(db: Database, session_id: str) -> list[MessageRecord]:
    rows = db.read("SELECT record FROM messages WHERE session_id = ? ORDER BY rowid", session_id)
    return [_DECODER.decode(record) for (record,) in rows]


def find(db: Database, session_id: str, message_id: str) -> MessageRecord | None:
    sql = "SELECT record FROM messages WHERE id = ? AND session_id = ?"
    rows = db.read(sql, message_id, session_id)
    return _DECODER.decode(rows[0][0]) if rows else None


def last_typed(db: Database, session_id: str) -> MessageRecord | None:
    """Return the latest message that was typed and has since been delivered or has failed."""
    sql = (
        "SELECT record FROM messages WHERE session_id = ? AND state IN ('delivered', 'failed') "
        "ORDER BY rowid DESC LIMIT 1"
    )
    records = [_DECODER.decode(record) for (record,) in db.read(sql, session_id)]
    return next((message for message in records if message.typed_in_run), None)


def queued(db: Database) -> list[MessageRecord]:
    rows = db.read("SELECT record FROM messages WHERE state = 'queued' ORDER BY rowid")
    return [_DECODER.decode(record) for (record,) in rows]
