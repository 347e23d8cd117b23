"""The details of each request. The session's state records which requests are open."""

import msgspec

from shepherd.domain.responses import Json
from shepherd.store import facts
from shepherd.store.database import Database

_DECISIONS = "request decisions"
_KEPT_DECISIONS = 100


def insert(db: Database, request_id: str, session_id: str, details: Json) -> None:
    encoded = msgspec.json.encode(details)
    db.write("INSERT INTO requests VALUES (?, ?, ?)", request_id, session_id, encoded)


def close(db: Database, request_id: str) -> None:
    db.write("UPDATE requests SET input = NULL WHERE id = ?", request_id)


def set_decision(db: Database, request_id: str, decision: str) -> None:
    """Record a recent decision, so that a client whose answer is too late can see the outcome."""
    latest = [*facts.get(db, _DECISIONS, {}).items(), (request_id, decision)]
    facts.put(db, _DECISIONS, dict(latest[-_KEPT_DECISIONS:]))


def decision_of(db: Database, request_id: str) -> str | None:
    decision: str | None = facts.get(db, _DECISIONS, {}).get(request_id)
    return decision


def session_of(db: Database, request_id: str) -> str | None:
    rows = db.read("SELECT session_id FROM requests WHERE id = ?", request_id)
    return rows[0][0] if rows else None


def input_of(db: Database, request_id: str) -> Json:
    sql = "SELECT input FROM requests WHERE id = ? AND input IS NOT NULL"
    return db.record(Json, sql, request_id) or {}


def set_input(db: Database, request_id: str, details: Json) -> None:
    db.write("UPDATE requests SET input = ? WHERE id = ?", msgspec.json.encode(details), request_id)
