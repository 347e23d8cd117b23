"""Requests that came with an `Idempotency-Key`, with what each created and its response."""

import msgspec

from shepherd.store.database import Database


class Answer(msgspec.Struct):
    status: int
    json: str


class KeyedRequest(msgspec.Struct, kw_only=True):
    key_hash: str
    fingerprint: str  # A hash of its path and body.
    received_at: int
    created_ids: list[str] = []
    answer: Answer | None = None


def save(db: Database, request: KeyedRequest) -> None:
    row = (request.key_hash, request.received_at, msgspec.json.encode(request))
    db.write("REPLACE INTO idempotency_keys VALUES (?, ?, ?)", *row)


def find(db: Database, key_hash: str, received_since: int) -> KeyedRequest | None:
    sql = "SELECT record FROM idempotency_keys WHERE key_hash = ? AND received_at >= ?"
    return db.record(KeyedRequest, sql, key_hash, received_since)


def delete_before(db: Database, at: int) -> None:
    db.write("DELETE FROM idempotency_keys WHERE received_at < ?", at)
