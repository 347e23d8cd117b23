"""Scoped tokens. Only their hashes are stored."""

import msgspec

from shepherd.domain.token_responses import ScopedToken, TokenScope
from shepherd.store.database import Database


class TokenRecord(msgspec.Struct, kw_only=True):
    id: str
    name: str
    token_hash: str
    scope: TokenScope
    repo_paths: list[str] | None = None
    expires_at: int | None = None
    created_at: int
    last_used_at: int | None = None

    def response(self) -> ScopedToken:
        return {
            "id": self.id,
            "name": self.name,
            "scope": self.scope,
            "repoPaths": self.repo_paths,
            "expiresAt": self.expires_at,
            "createdAt": self.created_at,
            "lastUsedAt": self.last_used_at,
        }


def save(db: Database, token: TokenRecord) -> None:
    db.write("REPLACE INTO scoped_tokens VALUES (?, ?)", token.id, msgspec.json.encode(token))


def delete(db: Database, token_id: str) -> None:
    db.write("DELETE FROM scoped_tokens WHERE id = ?", token_id)


def load_all(db: Database) -> list[TokenRecord]:
    found = db.records(TokenRecord, "SELECT record FROM scoped_tokens")
    return sorted(found, key=lambda token: token.created_at)
