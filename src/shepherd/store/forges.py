"""Each session's pull request, and the issues that have become tasks."""

import msgspec

from shepherd.domain.forges import TakenIssue
from shepherd.domain.pulls import PullRecord
from shepherd.store.database import Database


def pull(db: Database, session_id: str) -> PullRecord:
    sql = "SELECT record FROM pull_requests WHERE session_id = ?"
    return db.record(PullRecord, sql, session_id) or PullRecord()


def pulls(db: Database) -> dict[str, PullRecord]:
    rows = db.read("SELECT session_id, record FROM pull_requests")
    return {key: msgspec.json.decode(record, type=PullRecord) for key, record in rows}


def save_pull(db: Database, session_id: str, record: PullRecord) -> None:
    db.write("REPLACE INTO pull_requests VALUES (?, ?)", session_id, msgspec.json.encode(record))


def forget_pull(db: Database, session_id: str) -> None:
    db.write("DELETE FROM pull_requests WHERE session_id = ?", session_id)


def issues(db: Database) -> dict[str, TakenIssue]:
    rows = db.read("SELECT key, record FROM issues")
    return {key: msgspec.json.decode(record, type=TakenIssue) for key, record in rows}


def save_issue(db: Database, key: str, issue: TakenIssue) -> None:
    db.write("REPLACE INTO issues VALUES (?, ?)", key, msgspec.json.encode(issue))


def issue_of_task(db: Database, task_id: str | None) -> TakenIssue | None:
    return next((issue for issue in issues(db).values() if issue.task_id == task_id), None)


def intake_labels(db: Database) -> dict[str, str]:
    """Return the label of each repo that has one."""
    rows = db.read("SELECT repo_path, config FROM repo_configs ORDER BY repo_path")
    labels = {path: msgspec.json.decode(config).get("intake_label") for path, config in rows}
    return {path: label for path, label in labels.items() if label}
