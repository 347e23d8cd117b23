"""Stores the most recent frames of the event stream, for replay.

A row holds the frames of one commit, one per line, keyed by the last frame's number. A hook's line
is only a pointer into the timeline, `SESSION SEQ`, so that no event is stored twice.
"""

from shepherd.store import timeline
from shepherd.store.database import Database

HOOK_FRAME = b'{"seq":%d,"event":"session:hook","data":{"id":"%b","event":%b}}'
POINTER = b"%b %d"


def append(db: Database, last: int, lines: list[bytes]) -> None:
    db.write("INSERT INTO frames VALUES (?, ?)", last, b"\n".join(lines))


def delete_up_to(db: Database, seq: int) -> None:
    db.write("DELETE FROM frames WHERE seq <= ?", seq)


def last_seq(db: Database) -> int:
    seq: int = db.read("SELECT coalesce(max(seq), 0) FROM frames")[0][0]
    return seq


def following(db: Database, after: int, limit: int) -> list[bytes]:
    """Return the next frames, as far as they are kept without a gap."""
    found: list[bytes] = []
    for last, row in db.read("SELECT * FROM frames WHERE seq > ? ORDER BY seq LIMIT 20", after):
        lines = row.split(b"\n")
        skipped = after - (last - len(lines))
        if skipped < 0:
            break
        for line in lines[skipped:]:
            frame = line if line.startswith(b"{") else _pointed_at(db, after + 1, line)
            if frame is None or len(found) == limit:
                return found
            found.append(frame)
            after += 1
    return found


def _pointed_at(db: Database, seq: int, line: bytes) -> bytes | None:
    session_id, event_seq = line.split()
    listed = timeline.listed(db, session_id.decode(), int(event_seq))
    return listed and HOOK_FRAME % (seq, session_id, listed)
