"""Single values that belong to the whole server, such as whether the backlog is paused."""

from typing import Any

import msgspec

from shepherd.store.database import Database


def get(db: Database, name: str, default: Any) -> Any:
    rows = db.read("SELECT value FROM facts WHERE name = ?", name)
    return msgspec.json.decode(rows[0][0]) if rows else default


def put(db: Database, name: str, value: Any) -> None:
    db.write("REPLACE INTO facts VALUES (?, ?)", name, msgspec.json.encode(value))
