"""The user's own settings for each repo, and the consent that they have given to it."""

import msgspec

from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.responses import Json
from shepherd.store.database import Database


def config(db: Database, repo_path: str) -> Json:
    return db.record(Json, "SELECT config FROM repo_configs WHERE repo_path = ?", repo_path) or {}


def save_config(db: Database, repo_path: str, values: Json) -> None:
    db.write("REPLACE INTO repo_configs VALUES (?, ?)", repo_path, msgspec.json.encode(values))


def has_consent(db: Database, repo_path: str, asks: RepoAsks) -> bool:
    sql = "SELECT 1 FROM consents WHERE repo_path = ? AND asks = ?"
    return bool(db.read(sql, repo_path, _key(asks)))


def save_consent(db: Database, repo_path: str, asks: RepoAsks) -> None:
    db.write("REPLACE INTO consents VALUES (?, ?)", repo_path, _key(asks))


def _key(asks: RepoAsks) -> bytes:
    asked = {key: value for key, value in msgspec.structs.asdict(asks).items() if value}
    return msgspec.json.encode(asked, order="sorted")


def relocate(db: Database, old_path: str, new_path: str) -> None:
    """Values that the user has already set under the new path stay."""
    for table in ("repo_configs", "consents"):
        db.write(
            f"UPDATE OR IGNORE {table} SET repo_path = ? WHERE repo_path = ?", new_path, old_path
        )
        db.write(f"DELETE FROM {table} WHERE repo_path = ?", old_path)
