"""The merge queue and its history."""

import msgspec

from shepherd.domain.landings import Landing
from shepherd.store.database import Database

_DECODER = msgspec.json.Decoder(Landing)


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
    return [
        _DECODER.decode(row[0]) for row in db.read("SELECT record FROM landings ORDER BY rowid")
    ]
