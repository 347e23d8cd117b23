"""Token counts, with one row for each model message, and the read offset of each transcript."""

import time
from typing import NamedTuple

from shepherd.domain.prices import LONG_PROMPT_TOKENS, MessageUsage, Tokens
from shepherd.store.database import Database

_COUNTS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_KEYS = "session_id, agent_id, model, day, long"
_GROW = ", ".join(f"{name} = max({name}, excluded.{name})" for name in _COUNTS)


class Sum(NamedTuple):
    session_id: str
    agent_id: str
    model: str
    day: str
    long: bool
    messages: int
    tokens: Tokens


def day_of(at_ms: int) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at_ms / 1000))


def count(db: Database, session_id: str, agent_id: str, line: MessageUsage) -> None:
    """Count a message once, with its largest counts, for the session where it was first seen."""
    long = line.prompt_tokens > LONG_PROMPT_TOKENS
    db.write(
        "INSERT INTO usage_messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
        f"ON CONFLICT (id) DO UPDATE SET {_GROW} WHERE session_id = excluded.session_id",
        *(line.message_id, session_id, agent_id, line.model, day_of(line.at), long, *line.tokens),
    )


def sums_of(db: Database, session_id: str) -> list[Sum]:
    return _sums(db, "session_id = ?", session_id)


def sums_since(db: Database, day: str) -> list[Sum]:
    return _sums(db, "day >= ?", day)


def sums_on(db: Database, day: str) -> list[Sum]:
    return _sums(db, "day = ?", day)


def offsets(db: Database, session_id: str) -> dict[str, int]:
    return dict(db.read("SELECT name, offset FROM usage_files WHERE session_id = ?", session_id))


def save_offset(db: Database, session_id: str, name: str, offset: int) -> None:
    db.write("REPLACE INTO usage_files VALUES (?, ?, ?)", session_id, name, offset)


def _sums(db: Database, condition: str, value: str) -> list[Sum]:
    sql = f"SELECT {_KEYS}, messages, {', '.join(_COUNTS)} FROM usage_sums WHERE {condition}"
    return [Sum._make((*row[:6], Tokens(*row[6:]))) for row in db.read(sql, value)]
