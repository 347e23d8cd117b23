"""Fills a stopped server's database with recorded events, as if its sessions had taken turns."""

import sqlite3
from contextlib import closing
from itertools import cycle

import msgspec

from benchmarks.parts.recording import tool_hooks
from shepherd.providers.claude import hooks
from shepherd.system.clock import now_ms


def without_seq(hook):
    return hooks.read(msgspec.json.encode(hook), now_ms()).listed(0).removeprefix(b'{"seq":0')


def fill(shepherd, total, own_hooks=None):
    """``own_hooks`` yields a hook for each session in turn, in place of the recorded ones."""
    recorded = cycle(map(without_seq, tool_hooks()))
    with closing(sqlite3.connect(shepherd.home.database)) as db:
        stored = db.execute("SELECT record FROM session_records")
        records = [msgspec.json.decode(record) for (record,) in stored]
        rounds = total // len(records)

        def rows():
            for shared, _ in zip(recorded, range(rounds), strict=False):
                for record in records:
                    rest = without_seq(next(own_hooks)) if own_hooks else shared
                    seq = record["event_count"] = record.get("event_count", 0) + 1
                    yield record["id"], seq, b'{"seq":%d%b' % (seq, rest)

        db.execute("PRAGMA journal_mode = OFF")
        db.executemany("INSERT INTO events VALUES (?, ?, ?, NULL)", rows())
        changed = [(msgspec.json.encode(record), record["id"]) for record in records]
        db.executemany("UPDATE session_records SET record = ? WHERE id = ?", changed)
        db.commit()
