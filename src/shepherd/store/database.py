"""The connection, and group commit.

Everything runs on the event loop's thread, so a read sees every earlier write. The writes of one
pass of the loop share a transaction. A commit survives any crash of a process at once; a second
thread syncs the log to disk within a second, so that the loop never waits for the disk.

On any error the transaction is rolled back, its waiters get StorageFailed, and the next transaction
starts afresh.
"""

import asyncio
import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.store.migrations import MIGRATIONS
from shepherd.store.reader import Reader

log = logging.getLogger(__name__)

_SYNC_EVERY_S = 1
_SYNC_EVERY_ROWS = 3_000  # A burst of writes could otherwise fill the WAL within that second.
# SQLite resets the write-ahead log (WAL) only after a complete checkpoint, and under steady writes
# the sync thread never completes one. Above this size the thread checkpoints as much as it can, and
# the event loop checkpoints the last few pages.
_LONG_LOG_PAGES = 6_000
_MAX_LOG_PAGES = 16_000  # At this size SQLite itself checkpoints, on the event loop.
_KEPT_LOG_BYTES = 64 * 2**20  # Truncating the WAL file also stalls the event loop.
_CHECKPOINT = "PRAGMA wal_checkpoint(PASSIVE)"
_DATA_ERRORS = (sqlite3.IntegrityError, sqlite3.DataError, sqlite3.ProgrammingError)

_Record = TypeVar("_Record")
_Waiter = asyncio.Future[StorageFailed | None]


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = _open(path)
        self.reader = Reader(path)
        self._waiting: list[_Waiter] | None = None  # None unless a transaction is open.
        self._failure: Exception | None = None  # The first error of the open transaction.
        self.last_error: Exception | None = None  # Why the last commit failed, if it did.
        self.refused_row: tuple[Any, ...] = ()  # The parameters of the statement that failed then.
        self._sync_error: sqlite3.Error | None = None
        self.before_commit: list[Callable[[], None]] = []
        self.after_commit: list[Callable[[], None]] = []
        # These callbacks discard in-memory changes that were not stored.
        self.after_rollback: list[Callable[[], None]] = []
        self._checkpoint_connection = sqlite3.connect(path, check_same_thread=False)
        self._checkpoint_lock = threading.Lock()
        self._is_nearly_checkpointed = False
        self._unsynced, self._closing = threading.Event(), threading.Event()
        self._sync_now, self._rows_at_sync = threading.Event(), 0
        self._syncer = threading.Thread(target=self._sync_loop, name="sync", daemon=True)
        self._syncer.start()

    @property
    def problem(self) -> str | None:
        """Say why writes are not reaching the disk, or return None if they are."""
        error = self.last_error or self._sync_error
        return f"Could not write to the database: {error}. {self._remedy(error)}" if error else None

    @property
    def in_transaction(self) -> bool:
        return self._waiting is not None

    def read(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def records(self, kind: type[_Record], sql: str, *parameters: Any) -> list[_Record]:
        """Read and decode a single column of JSON."""
        return [msgspec.json.decode(record, type=kind) for (record,) in self.read(sql, *parameters)]

    def record(self, kind: type[_Record], sql: str, *parameters: Any) -> _Record | None:
        return next(iter(self.records(kind, sql, *parameters)), None)

    def write(self, sql: str, *parameters: Any) -> None:
        """Add a statement to the open transaction. If it fails, `committed` says so."""
        self.begin()
        if self._failure is None:
            try:
                self._connection.execute(sql, parameters)
            except Exception as error:  # A value that SQLite cannot take is no sqlite3.Error.
                self._failure, self.refused_row = error, parameters

    def begin(self) -> None:
        if self._waiting is None:
            self._waiting, self.refused_row = [], ()
            asyncio.get_running_loop().call_soon(self._commit)
            self.write("BEGIN")

    async def committed(self) -> None:
        """Wait for the writes made since the caller last awaited. Raises StorageFailed."""
        if self._waiting is not None:
            self._waiting.append(waiter := _Waiter())
            if failure := await waiter:
                raise failure

    async def checkpoint(self) -> None:
        """Checkpoint the whole WAL, for a task that writes faster than the sync thread copies."""
        await asyncio.to_thread(self._checkpoint, nearly_all_past_pages=-1)
        self._finish_checkpoint()  # If a transaction is open, its commit does this.

    def close(self) -> None:
        self._commit()
        self._closing.set()
        self._unsynced.set()
        self._sync_now.set()
        self._syncer.join()
        with self._checkpoint_lock:
            self._checkpoint_connection.close()
        self.reader.close()
        self._connection.close()

    def _commit(self) -> None:
        waiting = self._waiting
        if waiting is None:
            return
        if self._closing.is_set():  # A task has written while it was being cancelled.
            self._waiting = None
            _wake(waiting, StorageFailed("The server is stopping. Try again once it is back."))
            return
        for callback in self.before_commit:
            try:
                callback()
            except Exception as error:
                self._failure = self._failure or error
        self.write("COMMIT")
        self.last_error, self._waiting, self._failure = self._failure, None, None
        if self.last_error:
            self._roll_back(self.last_error, waiting)
            return
        self._request_sync()
        _wake(waiting, None)
        self._finish_checkpoint()
        for callback in self.after_commit:
            _call_isolated(callback)

    def _roll_back(self, error: Exception, waiting: list[_Waiter]) -> None:
        is_bug = not isinstance(error, sqlite3.Error | ShepherdError)
        log.error("Could not write to the database: %s", error, exc_info=error if is_bug else None)
        _call_isolated(self._connection.rollback)
        _wake(waiting, StorageFailed(f"Could not store that: {error}. {self._remedy(error)}"))
        for callback in self.after_rollback:
            if isinstance(reload_error := _call_isolated(callback), sqlite3.Error):
                # Memory is still ahead of the database and must not be stored. So the next commit
                # fails too, and its rollback reads the database again.
                self._failure = reload_error

    def _remedy(self, error: Exception) -> str:
        if is_disk_error(error):
            return f"Check the space and permissions of {self._path.parent}, then try again."
        return f"Try again. If it fails again, look in {self._path.parent / 'server.log'}."

    def _request_sync(self) -> None:
        self._unsynced.set()
        if (rows := self._connection.total_changes) > self._rows_at_sync + _SYNC_EVERY_ROWS:
            self._rows_at_sync = rows
            self._sync_now.set()

    def _sync_loop(self) -> None:
        while self._unsynced.wait() and not self._closing.is_set():
            self._sync_now.wait(_SYNC_EVERY_S)
            self._sync_now.clear()
            self._unsynced.clear()
            self._checkpoint(nearly_all_past_pages=_LONG_LOG_PAGES)
            if self._closing.is_set():
                return

    def _checkpoint(self, *, nearly_all_past_pages: int) -> None:
        with self._checkpoint_lock:
            try:
                _, pages, _ = self._checkpoint_connection.execute(_CHECKPOINT).fetchone()
                if pages > nearly_all_past_pages:
                    for _ in range(2):  # Each pass copies only what the previous one missed.
                        self._checkpoint_connection.execute(_CHECKPOINT).fetchone()
                    self._is_nearly_checkpointed = True
                self._sync_error = None
            except sqlite3.Error as error:
                self._sync_error = error
                self._unsynced.set()  # Try again in a second.

    def _finish_checkpoint(self) -> None:
        if self._is_nearly_checkpointed and self._waiting is None:
            self._is_nearly_checkpointed = False
            with suppress(sqlite3.Error):
                self._connection.execute(_CHECKPOINT)


def is_disk_error(error: Exception | None) -> bool:
    """Say whether any write would have failed, as opposed to only the data that was written."""
    return isinstance(error, sqlite3.Error) and not isinstance(error, _DATA_ERRORS)


def _wake(waiting: list[_Waiter], failure: StorageFailed | None) -> None:
    for waiter in waiting:
        if not waiter.cancelled():
            waiter.set_result(failure)


def _call_isolated(callback: Callable[[], object]) -> Exception | None:
    """Log and return the callback's error, so that the callbacks after it still run."""
    try:
        callback()
    except Exception as error:
        log.exception("A step that follows a commit failed")
        return error
    return None


def _open(path: Path) -> sqlite3.Connection:
    try:
        path.touch(mode=0o600)
        connection = sqlite3.connect(path, isolation_level=None)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise StorageFailed(
                f"{path} was written by a newer Shepherd. Upgrade, or set another SHEPHERD_HOME."
            )
        if version == 0:  # Neither can be set later. Events leave a quarter of a 4 KB page empty.
            connection.executescript("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL;")
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
            f"PRAGMA wal_autocheckpoint = {_MAX_LOG_PAGES};"
            f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES};"
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            connection.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
    except (sqlite3.Error, OSError) as error:
        raise StorageFailed(
            f"Cannot open {path}: {error}. It is left as it is. Check the disk, put back a backup, "
            "or move the file away to start afresh."
        ) from None
    return connection
