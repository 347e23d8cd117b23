"""The search index: a database of its own, which can always be rebuilt from the main one.

It is used from one thread, so its writes never hold up the event loop or a hook's commit.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from shepherd.domain.search_responses import HitKind
from shepherd.search.text import MATCH_END, MATCH_START, TOKENIZER, tokenizable

# An index of any other version is rebuilt. Raise it after changing what is indexed, or how.
_VERSION = 1
_SCHEMA = f"""
    CREATE TABLE sources (session_id TEXT PRIMARY KEY, progress BLOB NOT NULL);
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY,  -- The time, and then a counter. FTS5 can stop early in this order.
        key BLOB NOT NULL UNIQUE,  -- A hash of the session, the kind and the text.
        session_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        seq INTEGER,
        path TEXT,
        blob TEXT
    );
    CREATE INDEX entries_by_session ON entries (session_id, seq);
    CREATE INDEX entries_by_path ON entries (path, session_id) WHERE path NOT NULL;
    CREATE VIRTUAL TABLE texts USING fts5 (text, tags, tokenize = "{TOKENIZER}", columnsize = 0);
    CREATE TRIGGER entry_deleted AFTER DELETE ON entries BEGIN
        DELETE FROM texts WHERE rowid = old.id;
    END;
"""
_COUNTER_BITS = 20
_LATEST_MS = 2**42
_MAX_SESSION_TAGS = 100  # Beyond this, it is faster to test each match than to merge their lists.
_AMONG = "session_id IN (SELECT value FROM json_each(?))"

FROM_MESSAGE = 0  # In place of an event's number.


class Entry(NamedTuple):
    kind: HitKind
    text: str  # For a file, its path.
    at: int
    seq: int | None = None  # With None, it is kept for as long as its session.
    blob: str | None = None  # The id of a file's content, if that is known.


class Progress(msgspec.Struct, frozen=True):
    """How much of a session has been indexed."""

    events: int = -1  # The number of the last event.
    messages_until: int = 0
    snapshot: str | None = None
    commits: frozenset[str] = frozenset()  # Those whose changed files have been listed.


class Batch(NamedTuple):
    session_id: str
    entries: list[Entry]
    progress: Progress


class Match(NamedTuple):
    id: int
    session_id: str
    kind: HitKind
    seq: int | None
    text: str

    @property
    def at(self) -> int:
        return self.id >> _COUNTER_BITS


class Index:
    def __init__(self, path: Path) -> None:
        """Open the index. One that is damaged or of another version starts again empty."""
        with suppress(sqlite3.DatabaseError):
            self._db = _connect(path)
            if self._db.execute("PRAGMA user_version").fetchone() == (_VERSION,):
                return
            self._db.close()
        remove(path)
        self._db = _connect(path)
        self._db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_VERSION}; COMMIT;")

    def close(self) -> None:
        self._db.close()

    def progress(self) -> dict[str, Progress]:
        rows = self._db.execute("SELECT session_id, progress FROM sources")
        return {session_id: msgspec.json.decode(done, type=Progress) for session_id, done in rows}

    def add(self, batches: Collection[Batch]) -> None:
        """Store the entries and the progress together. A repeated text keeps its latest time."""
        added = [(batch.session_id, entry) for batch in batches for entry in batch.entries]
        progress = [(batch.session_id, msgspec.json.encode(batch.progress)) for batch in batches]
        with self._db:
            # FTS5 starts a new segment whenever an id is lower than the one before it.
            for session_id, entry in sorted(added, key=lambda pair: pair[1].at):
                self._add(session_id, entry)
            self._db.executemany("REPLACE INTO sources VALUES (?, ?)", progress)

    def remove_session(self, session_id: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM entries WHERE session_id = ?", (session_id,))
            self._db.execute("DELETE FROM sources WHERE session_id = ?", (session_id,))

    def remove_history(self, session_id: str, before_seq: int, before_ms: int) -> bool:
        """Remove what came from earlier events and messages, and say whether there was any."""
        sql = "DELETE FROM entries WHERE session_id = ? AND seq < ? AND (seq != ? OR id < ?)"
        with self._db:
            values = (session_id, before_seq, FROM_MESSAGE, before_ms << _COUNTER_BITS)
            return self._db.execute(sql, values).rowcount > 0

    def compact(self) -> None:
        """Erase removed text from the file. Until this, FTS5 only marks its words as deleted."""
        with self._db:
            self._db.execute("INSERT INTO texts (texts) VALUES ('optimize')")
        self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")

    def matching(
        self, expression: str, kind: HitKind | None, session_ids: Collection[str], limit: int
    ) -> list[Match]:
        """Return the newest matches, with their text highlighted."""
        wanted = f"text: ({expression})" + (f" AND tags: {kind}" if kind else "")
        if len(session_ids) <= _MAX_SESSION_TAGS:
            wanted += f" AND tags: ({' OR '.join(map(_tag, session_ids))})"
        sql = f"""
            SELECT id, session_id, kind, seq, highlight(texts, 0, ?, ?)
            FROM texts CROSS JOIN entries ON id = texts.rowid
            WHERE texts MATCH ? AND +{_AMONG} ORDER BY texts.rowid DESC LIMIT ?
        """
        values = (MATCH_START, MATCH_END, wanted, json.dumps([*session_ids]), limit)
        return [Match(*row) for row in self._db.execute(sql, values)]

    def changes(self, path: str, session_ids: Collection[str]) -> list[Match]:
        """Return each session's last change to a file or in a folder. An empty path means any."""
        below = "AND path >= ? AND path < ? AND (path = ? OR path > ?)" if path else ""
        bounds = (path, f"{path}0", path, f"{path}/") if path else ()  # `0` comes right after `/`.
        sql = f"""
            SELECT max(id), session_id, path, count(*) - 1 FROM entries INDEXED BY entries_by_path
            WHERE path NOT NULL {below} AND {_AMONG} GROUP BY session_id
        """
        rows = self._db.execute(sql, (*bounds, json.dumps([*session_ids])))
        return [
            Match(last_id, session_id, "file", None, f"{last} and {more:,} more" if more else last)
            for last_id, session_id, last, more in rows
        ]

    def _add(self, session_id: str, entry: Entry) -> None:
        db, text, seq = self._db, tokenizable(entry.text), entry.seq
        key = hashlib.blake2b(f"{session_id} {entry.kind} {text}".encode(), digest_size=12).digest()
        first = min(max(entry.at, 0), _LATEST_MS) << _COUNTER_BITS
        if known := db.execute("SELECT id, seq, blob FROM entries WHERE key = ?", [key]).fetchone():
            known_id, known_seq, known_blob = known
            if entry.blob and entry.blob == known_blob:
                return
            seq = None if known_seq is None else seq
            if known_id >= first:
                sql = "UPDATE entries SET seq = ?, blob = coalesce(?, blob) WHERE id = ?"
                db.execute(sql, (seq, entry.blob, known_id))
                return
            db.execute("DELETE FROM entries WHERE id = ?", [known_id])
        sql = "SELECT coalesce(max(id) + 1, :first) FROM entries WHERE id >= :first AND id < :end"
        (new_id,) = db.execute(sql, {"first": first, "end": first + 2**_COUNTER_BITS}).fetchone()
        path = entry.text if entry.kind == "file" else None
        row = (new_id, key, session_id, entry.kind, seq, path, entry.blob)
        db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        tags = f"{entry.kind} {_tag(session_id)}"
        db.execute("INSERT INTO texts (rowid, text, tags) VALUES (?, ?, ?)", (new_id, text, tags))


def remove(path: Path) -> None:
    for suffix in ("-shm", "-wal", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _tag(session_id: str) -> str:
    """Return one token that stands for the session."""
    return f"0{hashlib.blake2b(session_id.encode(), digest_size=6).hexdigest()}"


def _connect(path: Path) -> sqlite3.Connection:
    path.touch(mode=0o600)
    connection = sqlite3.connect(path, check_same_thread=False)
    connection.executescript(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "PRAGMA secure_delete = ON;"
    )
    return connection
