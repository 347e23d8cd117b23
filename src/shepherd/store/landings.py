"""The merge queue and its history."""

import msgspec

from shepherd.domain.landings import Landing
from shepherd.store.database import Database


def save(db: Database, landing: Landing) -> None:
    db.write(
        "INSERT INTO landings VALUES (?, ?, ?, '') "
        "ON CONFLICT (id) DO UPDATE SET record = excluded.record",
        *(landing.id, landing.session_id, msgspec.json.encode(landing)),
    )


def set_output(db: Database, landing_id: str, output: str) -> None:
    db.write("UPDATE landings SET output = ? WHERE id = ?", output, landing_id)


def output_of(db: Database, landing_id: str) -> str:
    rows = db.read("SELECT output FROM landings WHERE id = ?", landing_id)
    return rows[0][0] if rows else ""


def load_all(db: Database) -> list[Landing]:
    return db.records(Landing, "SELECT record FROM landings ORDER BY rowid")


def delete(db: Database, landing_id: str) -> None:
    db.write("DELETE FROM landings WHERE id = ?", landing_id)
