"""The latest runs of commands in scratch checkouts. They are also the cache of passed trees."""

from typing import cast

import msgspec

from shepherd.domain.verification_responses import Run, WholeRun
from shepherd.store.database import Database

MAX_RUNS = 2_000


def add(db: Database, key: str, run: Run, command: str, output: str) -> None:
    db.write(
        "INSERT INTO test_runs VALUES (?, ?, ?, ?, ?, ?)",
        *(run["id"], key, run["createdAt"], msgspec.json.encode(run), command, output),
    )
    db.write(
        "DELETE FROM test_runs WHERE rowid <= (SELECT max(rowid) FROM test_runs) - ?", MAX_RUNS
    )


def since(db: Database, key: str, at: int) -> list[Run]:
    sql = "SELECT record FROM test_runs WHERE key = ? AND created_at >= ? ORDER BY rowid"
    return [msgspec.json.decode(record, type=Run) for (record,) in db.read(sql, key, at)]


def find(db: Database, run_id: str) -> WholeRun | None:
    rows = db.read("SELECT record, command, output FROM test_runs WHERE id = ?", run_id)
    if not rows:
        return None
    record, command, output = rows[0]
    return cast(WholeRun, msgspec.json.decode(record) | {"command": command, "output": output})


def delete_before(db: Database, at: int) -> None:
    db.write("DELETE FROM test_runs WHERE created_at < ?", at)
