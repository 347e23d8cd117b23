"""Permission rules, and the user's recent answers from which more are suggested."""

import msgspec

from shepherd.domain.responses import Decision
from shepherd.domain.rule_offers import PastAnswer
from shepherd.domain.rule_responses import Rule
from shepherd.store.database import Database

KEPT_ANSWERS = 200
_KEYS = ("id", "decision", "pattern", "repoPath", "sessionId", "uses", "lastUsedAt", "createdAt")
_MAX_ANSWER_BYTES = 10_000


def insert(db: Database, rule: Rule) -> None:
    db.write("INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *map(rule.get, _KEYS))


def delete(db: Database, rule_id: str) -> None:
    db.write("DELETE FROM rules WHERE id = ?", rule_id)


def count_use(db: Database, rule_id: str, at: int) -> None:
    db.write("UPDATE rules SET uses = uses + 1, last_used_at = ? WHERE id = ?", at, rule_id)


def load_all(db: Database) -> list[Rule]:
    rows = db.read("SELECT * FROM rules ORDER BY rowid")
    return [msgspec.convert(dict(zip(_KEYS, row, strict=True)), Rule) for row in rows]


def applying_to(
    db: Database, session_id: str, repo_path: str | None
) -> list[tuple[str, Decision, str]]:
    """Return the id, the decision and the pattern of each rule for this session."""
    return db.read(
        "SELECT id, decision, pattern FROM rules WHERE session_id = ? OR repo_path = ? "
        "OR coalesce(session_id, repo_path) IS NULL ORDER BY rowid",
        *(session_id, repo_path),
    )


def denials_of(db: Database, session_id: str) -> list[tuple[str, Decision, str]]:
    sql = "SELECT id, decision, pattern FROM rules WHERE session_id = ? AND decision = 'deny'"
    return db.read(sql, session_id)


def relocate(db: Database, old_path: str, new_path: str) -> None:
    db.write("UPDATE rules SET repo_path = ? WHERE repo_path = ?", new_path, old_path)


def add_answer(db: Database, answer: PastAnswer) -> None:
    if len(record := msgspec.json.encode(answer)) <= _MAX_ANSWER_BYTES:
        db.write("INSERT INTO past_answers VALUES (NULL, ?, ?)", answer.session_id, record)
        db.write("DELETE FROM past_answers WHERE id <= last_insert_rowid() - ?", KEPT_ANSWERS)


def past_answers(db: Database) -> list[PastAnswer]:
    return db.records(PastAnswer, "SELECT record FROM past_answers ORDER BY id DESC")
