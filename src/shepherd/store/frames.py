"""The recent past of the event stream, for replay."""

from shepherd.store.database import Database


def append(db: Database, seq: int, frame: bytes) -> None:
    db.write("INSERT INTO frames VALUES (?, ?)", seq, frame)


def forget_up_to(db: Database, seq: int) -> None:
    db.write("DELETE FROM frames WHERE seq <= ?", seq)


def last_seq(db: Database) -> int:
    seq: int = db.read("SELECT coalesce(max(seq), 0) FROM frames")[0][0]
    return seq


def between(db: Database, after: int, up_to: int) -> list[tuple[int, bytes]]:
    return db.read("SELECT seq, frame FROM frames WHERE seq > ? AND seq <= ?", after, up_to)
