"""Session records."""

import msgspec
from msgspec.structs import replace

from shepherd.domain.errors import StorageFailed
from shepherd.domain.session import SessionRecord
from shepherd.store.database import Database

_DECODER = msgspec.json.Decoder(SessionRecord)


class UnstorableSession(StorageFailed):
    def __init__(self, session: SessionRecord, cause: Exception) -> None:
        super().__init__(f"the record of {session.name} cannot be encoded ({cause})")
        self.session_id = session.id


def insert(db: Database, session: SessionRecord) -> None:
    """Raises UnstorableSession before anything is written."""
    record = _encode(session)
    db.write("INSERT INTO sessions VALUES (?, ?)", session.id, session.prompt)
    db.write("INSERT INTO session_records VALUES (?, ?)", session.id, record)


def update(db: Database, session: SessionRecord) -> None:
    db.write("UPDATE session_records SET record = ? WHERE id = ?", _encode(session), session.id)


def delete(db: Database, session_id: str) -> None:
    db.write("DELETE FROM sessions WHERE id = ?", session_id)


def load_all(db: Database) -> list[SessionRecord]:
    """Return every session, oldest first."""
    sql = "SELECT prompt, record FROM sessions s JOIN session_records USING (id) ORDER BY s.rowid"
    return [replace(_DECODER.decode(record), prompt=prompt) for prompt, record in db.read(sql)]


def _encode(session: SessionRecord) -> bytes:
    try:
        return msgspec.json.encode(replace(session, prompt=""))
    except (ValueError, TypeError, RecursionError, msgspec.EncodeError) as error:
        raise UnstorableSession(session, error) from None
