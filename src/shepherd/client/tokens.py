"""The client's methods for scoped tokens."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from collections.abc import Sequence
from pathlib import Path

from shepherd.client.connection import Connection, absolute_path, segment
from shepherd.domain.token_responses import CreatedToken, ScopedToken, TokenScope


class Tokens(Connection):
    def tokens(self) -> list[ScopedToken]:
        return self.call("GET", "/api/tokens")

    def create_token(
        self,
        name: str,
        scope: TokenScope,
        *,
        repo_paths: Sequence[str | Path] | None = None,
        expires_at: int | None = None,
    ) -> CreatedToken:
        """Only this answer has the `token` itself. ``expires_at`` is in epoch milliseconds."""
        repos = None if repo_paths is None else [*map(absolute_path, repo_paths)]
        body = {"name": name, "scope": scope, "repoPaths": repos, "expiresAt": expires_at}
        return self.call("POST", "/api/tokens", body)

    def revoke_token(self, token_id: str) -> None:
        self.call("DELETE", f"/api/tokens/{segment(token_id)}")
