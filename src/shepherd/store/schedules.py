"""Schedules."""

import msgspec

from shepherd.domain.schedules import Schedule
from shepherd.store.database import Database


def save(db: Database, schedule: Schedule) -> None:
    db.write(
        "INSERT INTO schedules VALUES (?, ?) "
        "ON CONFLICT (id) DO UPDATE SET record = excluded.record",
        *(schedule.id, msgspec.json.encode(schedule)),
    )


def load_all(db: Database) -> list[Schedule]:
    return db.records(Schedule, "SELECT record FROM schedules ORDER BY rowid")


def delete(db: Database, schedule_id: str) -> None:
    db.write("DELETE FROM schedules WHERE id = ?", schedule_id)
