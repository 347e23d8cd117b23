"""Answers searches for words, and for the sessions that changed a file."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from shepherd.checkpoints.recorder import Checkpoints
from shepherd.domain.errors import BadInput
from shepherd.domain.search_responses import HitKind, SearchHit, SearchStatus
from shepherd.domain.session import SessionRecord
from shepherd.search import text
from shepherd.search.index import Index, Match
from shepherd.search.indexer import Indexer
from shepherd.sessions.registry import SessionRegistry

DEFAULT_HITS, MAX_HITS = 50, 500
_CHECKPOINT_WAIT_S = 3


@dataclass(eq=False)
class Search:
    _registry: SessionRegistry
    _checkpoints: Checkpoints
    _indexer: Indexer

    async def status(self) -> SearchStatus:
        left = await self._indexer.catch_up()
        return {"complete": not left, "sessionsLeft": left}

    async def search(
        self,
        words: str = "",
        file: str = "",
        *,
        kind: HitKind | None = None,
        repo_paths: Collection[str] | None = None,
        limit: int = DEFAULT_HITS,
    ) -> list[SearchHit]:
        """Return the newest hits, from only the sessions of ``repo_paths`` if that is given.

        ``file`` alone gives one hit for each session that changed it. With ``words``, it chooses
        the sessions in which to look.
        """
        query = text.parse(words) if words.strip() else None
        if not (query or file):
            raise BadInput("There is nothing to search for. Give some words, or a file.")
        if file:  # A turn that has just ended may have changed it.
            await self._checkpoints.settled(_CHECKPOINT_WAIT_S)
        await self._indexer.catch_up()
        sessions = {
            session.id: session
            for session in self._registry.listed(with_archived=True)
            if repo_paths is None or session.repo_path in repo_paths
        }

        def find(index: Index) -> list[tuple[Match, list[str]]]:
            changes = _changes(index, file, sessions.values()) if file else {}
            if query is None:
                return [(change, [change.text]) for change in changes.values()][:limit]
            matches = _matches(index, query, kind, changes if file else sessions, limit)
            return [(match, text.snippet_parts(match.text)) for match in matches]

        found = await self._indexer.use(find)
        return [_hit(sessions[match.session_id], match, parts) for match, parts in found]


def _matches(
    index: Index, query: text.Query, kind: HitKind | None, session_ids: Collection[str], limit: int
) -> list[Match]:
    """Whole words come first. Prefixes cost more, and are needed only to fill the list."""
    found: dict[int, Match] = {}
    for expression in dict.fromkeys(query):
        if session_ids and len(found) < limit:
            for match in index.matching(expression, kind, session_ids, limit):
                found.setdefault(match.id, match)
    return list(found.values())[:limit]


def _changes(index: Index, file: str, sessions: Collection[SessionRecord]) -> dict[str, Match]:
    """Map each session that has changed a file or folder to its last change, newest first."""
    wanted = os.path.normpath(os.path.expanduser(file))  # noqa: PTH111
    spellings = {wanted, os.path.realpath(wanted)} if wanted.startswith("/") else {wanted}
    for session in sessions:  # A path in one workspace means that file in the whole repo.
        if (workspace := session.workspace) and f"{wanted}/".startswith(f"{workspace.path}/"):
            spellings.add(workspace.repo_path + wanted.removeprefix(workspace.path))
    asked = defaultdict(list)
    for session in sessions:
        for path in {path for each in spellings for path in _stored_as(each, session)}:
            asked[path].append(session.id)
    found = {change for path, ids in asked.items() for change in index.changes(path, ids)}
    by_session: dict[str, Match] = {}
    for change in sorted(found, reverse=True):
        by_session.setdefault(change.session_id, change)
    return by_session


def _stored_as(path: str, session: SessionRecord) -> list[str]:
    """List what the index would call this path in a session. The repo's root is the empty path."""
    repo = session.repo_path
    if not path.startswith("/"):
        outside = [] if session.workspace or not repo else [str(PurePosixPath(repo, path))]
        return ["" if path == "." else path, *outside]
    found, folder = [path.rstrip("/")], f"{path.rstrip('/')}/"
    if session.workspace and f"{repo}/".startswith(folder):
        found.append("")
    elif session.workspace and path.startswith(f"{repo}/"):
        found.append(path.removeprefix(f"{repo}/"))
    return found


def _hit(session: SessionRecord, match: Match, parts: list[str]) -> SearchHit:
    return {
        "sessionId": session.id,
        "sessionName": session.name,
        "repoPath": session.repo_path,
        "archived": session.archived_at is not None,
        "kind": match.kind,
        "snippet": "".join(parts),
        "snippetParts": parts,
        "seq": match.seq or None,
        "at": match.at,
    }
