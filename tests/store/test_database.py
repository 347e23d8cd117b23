import asyncio
import sqlite3
from contextlib import closing

import pytest

from shepherd.domain.errors import StorageFailed
from shepherd.store.database import Database


def test_a_newer_or_damaged_database_is_refused_and_left_as_it_is(tmp_path):
    newer, damaged = tmp_path / "newer.db", tmp_path / "damaged.db"
    with closing(sqlite3.connect(newer)) as connection:
        connection.execute("PRAGMA user_version = 999")
    damaged.write_bytes(b"not a database" * 100)

    for path, remedy in ((newer, "Upgrade"), (damaged, "backup")):
        before = path.read_bytes()
        with pytest.raises(StorageFailed, match=remedy):
            Database(path)
        assert path.read_bytes() == before


def test_writes_that_share_a_commit_fail_together_and_the_next_succeed(tmp_path):
    async def story():
        db = Database(tmp_path / "db")
        db.read("PRAGMA max_page_count = 60")
        db.write("INSERT INTO frames VALUES (1, 'small')")
        db.write("INSERT INTO frames VALUES (2, zeroblob(1000000))")
        with pytest.raises(StorageFailed, match="full"):
            await db.committed()
        db.write("INSERT INTO frames VALUES (3, 'small')")
        await db.committed()
        assert db.read("SELECT seq FROM frames") == [(3,)]
        db.close()

    asyncio.run(story())
