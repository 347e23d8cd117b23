"""Session records."""

import msgspec
from msgspec.structs import replace

from shepherd.domain.session import SessionRecord
from shepherd.store.database import Database

_DECODER = msgspec.json.Decoder(SessionRecord)


def insert(db: Database, session: SessionRecord) -> None:
    db.write("INSERT INTO sessions VALUES (?, ?)", session.id, session.prompt)
    db.write("INSERT INTO session_records VALUES (?, ?)", session.id, _encode(session))


def update(db: Database, session: SessionRecord) -> None:
    row = (_encode(session), session.id)
    db.write_batched("UPDATE session_records SET record = ? WHERE id = ?", row)


def delete(db: Database, session_id: str) -> None:
    db.write("DELETE FROM sessions WHERE id = ?", session_id)


def load_all(db: Database) -> list[SessionRecord]:
    """Return every session, oldest first."""
    sql = "SELECT prompt, record FROM sessions s JOIN session_records USING (id) ORDER BY s.rowid"
    return [replace(_DECODER.decode(record), prompt=prompt) for prompt, record in db.read(sql)]


def _encode(session: SessionRecord) -> bytes:
    return msgspec.json.encode(replace(session, prompt=""))
