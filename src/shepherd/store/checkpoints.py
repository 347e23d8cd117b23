"""Each session's checkpoints, and the prompts of the turn that it is in."""

import msgspec

from shepherd.domain.checkpoints import Checkpoint
from shepherd.store.database import Database
from shepherd.store.reader import Reads


def save(db: Database, session_id: str, checkpoint: Checkpoint) -> None:
    db.write(
        "INSERT INTO checkpoints VALUES (?, ?, ?) "
        "ON CONFLICT (session_id, id) DO UPDATE SET record = excluded.record",
        *(session_id, checkpoint.id, msgspec.json.encode(checkpoint)),
    )


def of_session(db: Reads, session_id: str) -> list[Checkpoint]:
    sql = "SELECT record FROM checkpoints WHERE session_id = ? ORDER BY rowid"
    return [msgspec.json.decode(row, type=Checkpoint) for (row,) in db.read(sql, session_id)]


def find(db: Database, session_id: str, checkpoint_id: str | None) -> Checkpoint | None:
    sql = "SELECT record FROM checkpoints WHERE session_id = ? AND id = ?"
    return db.record(Checkpoint, sql, session_id, checkpoint_id)


def delete(db: Database, session_id: str, checkpoint_id: str) -> None:
    db.write("DELETE FROM checkpoints WHERE session_id = ? AND id = ?", session_id, checkpoint_id)


def turn_prompts(db: Database, session_id: str) -> list[str]:
    rows = db.read("SELECT prompts FROM open_turns WHERE session_id = ?", session_id)
    return msgspec.json.decode(rows[0][0], type=list[str]) if rows else []


def set_turn_prompts(db: Database, session_id: str, prompts: list[str]) -> None:
    db.write("REPLACE INTO open_turns VALUES (?, ?)", session_id, msgspec.json.encode(prompts))
