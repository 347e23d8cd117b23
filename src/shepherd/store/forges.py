"""Pull requests and taken issues, each as one of the facts."""

from typing import TypeVar

import msgspec

from shepherd.domain.forges import TakenIssue
from shepherd.domain.pulls import PullRecord
from shepherd.store import facts
from shepherd.store.database import Database

_Record = TypeVar("_Record")


def pull(db: Database, session_id: str) -> PullRecord:
    return msgspec.convert(facts.get(db, f"pull {session_id}", {}), PullRecord)


def pulls(db: Database) -> dict[str, PullRecord]:
    return _all(db, "pull ", PullRecord)


def save_pull(db: Database, session_id: str, record: PullRecord) -> None:
    facts.put(db, f"pull {session_id}", record)


def forget_pull(db: Database, session_id: str) -> None:
    db.write("DELETE FROM facts WHERE name = ?", f"pull {session_id}")


def issues(db: Database) -> dict[str, TakenIssue]:
    return _all(db, "issue ", TakenIssue)


def save_issue(db: Database, key: str, issue: TakenIssue) -> None:
    facts.put(db, f"issue {key}", issue)


def issue_of_task(db: Database, task_id: str | None) -> TakenIssue | None:
    return next((issue for issue in issues(db).values() if issue.task_id == task_id), None)


def intake_labels(db: Database) -> dict[str, str]:
    """Return the label of each repo that has one."""
    rows = db.read("SELECT repo_path, config FROM repo_configs ORDER BY repo_path")
    labels = {path: msgspec.json.decode(config).get("intake_label") for path, config in rows}
    return {path: label for path, label in labels.items() if label}


def _all(db: Database, prefix: str, kind: type[_Record]) -> dict[str, _Record]:
    rows = db.read("SELECT name, value FROM facts WHERE name GLOB ?", f"{prefix}*")
    return {name.removeprefix(prefix): msgspec.json.decode(data, type=kind) for name, data in rows}
