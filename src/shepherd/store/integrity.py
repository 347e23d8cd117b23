"""Checks the integrity of a database without writing to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from shepherd.domain.errors import StorageFailed
from shepherd.store.migrations import MIGRATIONS

REMEDY = (
    "It is left as it is. Go back to a backup with `shepherd recover FILE`, "
    "or move it away to start afresh."
)
# In a large database, checking these tables would delay startup.
_HISTORY_TABLES = ("events", "frames", "usage_messages")
_MAX_FULL_CHECK_BYTES = 32 * 1024 * 1024


def read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None))


def check(path: Path, name: str, remedy: str, *, whole: bool = True) -> None:
    """Raise StorageFailed unless the file is an intact database in a known format."""
    with _reporting_corruption(name, remedy), read_only(path) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise StorageFailed(
                f"{name} was written by a newer Shepherd (format {version}, and this one knows "
                f"{len(MIGRATIONS)}). Upgrade Shepherd, or go back to an earlier backup with "
                "`shepherd recover FILE`."
            )
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        tables = [table for (table,) in listed]
        if version < 1 or "sessions" not in tables:
            raise sqlite3.DatabaseError("it holds nothing of Shepherd's")
        small = [f'("{table}")' for table in tables if table not in _HISTORY_TABLES]
        for part in [""] if whole else small:
            (verdict,) = connection.execute(f"PRAGMA quick_check{part}").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.splitlines()[:2]))


@contextmanager
def guarding(path: Path, *, has_been_used: bool) -> Iterator[None]:
    """Check the database, and also report corruption that the `with` block runs into.

    Unless it ``has_been_used``, an empty database is accepted: a crash on first start leaves one.
    """
    with _reporting_corruption(str(path), REMEDY):
        if path.exists() and (has_been_used or not _is_blank(path)):
            check(path, str(path), REMEDY, whole=path.stat().st_size <= _MAX_FULL_CHECK_BYTES)
        yield


def _is_blank(path: Path) -> bool:
    with read_only(path) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        return not version and not connection.execute("SELECT 1 FROM sqlite_master").fetchone()


@contextmanager
def _reporting_corruption(name: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = getattr(error, "sqlite_errorname", "")
        if any(word in cause for word in ("IOERR", "FULL", "CANTOPEN", "READONLY", "BUSY")):
            raise StorageFailed(
                f"Cannot open {name}: {error}. Check the space and permissions there."
            ) from None
        raise StorageFailed(f"{name} is damaged: {error}. {remedy}") from None
