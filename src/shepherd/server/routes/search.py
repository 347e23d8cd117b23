"""Routes that search the sessions' history."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query

from shepherd.domain.errors import ShepherdError
from shepherd.domain.search_responses import HitKind, SearchHit, SearchStatus
from shepherd.schemas import Command, Line
from shepherd.search.service import DEFAULT_HITS, MAX_HITS
from shepherd.server.context import TheServices, TheToken, new_router

router = new_router("/api")


@router.get("/search")
async def search(
    services: TheServices,
    token: TheToken,
    q: str = "",
    file: Annotated[Command, Query()] = "",
    kind: HitKind | None = None,
    repo_path: Annotated[Line | None, Query(alias="repoPath")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_HITS)] = DEFAULT_HITS,
) -> list[SearchHit]:
    repos = None
    if repo_path:
        repos = {repo_path}
        with suppress(ShepherdError):  # The history of a repo that has gone is still there.
            repos.add(str(await services.repos.root(repo_path)))
    if token and token.repo_paths:
        repos = set(token.repo_paths).intersection(repos or token.repo_paths)
    return await services.search.search(q, file, kind=kind, repo_paths=repos, limit=limit)


@router.get("/search/status")
async def search_status(services: TheServices) -> SearchStatus:
    return await services.search.status()
