"""The client's methods for search."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from pathlib import Path

from shepherd.client.connection import Connection, absolute_path
from shepherd.domain.search_responses import HitKind, SearchHit, SearchStatus


class Searching(Connection):
    def search(
        self,
        query: str = "",
        *,
        file: str | Path | None = None,
        kind: HitKind | None = None,
        repo_path: str | Path | None = None,
        limit: int | None = None,
    ) -> list[SearchHit]:
        """``file`` is a file or folder, either absolute or relative to a repo's root."""
        repo = repo_path and absolute_path(repo_path)
        return self.call(
            "GET", "/api/search", q=query, file=file, kind=kind, repoPath=repo, limit=limit
        )

    def search_status(self) -> SearchStatus:
        return self.call("GET", "/api/search/status")
