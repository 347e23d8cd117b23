"""Lists the files that a session's snapshots change, whichever tool or command changed them."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.session import SessionRecord, Workspace
from shepherd.git import git, object_facts
from shepherd.search.index import Entry
from shepherd.store import checkpoints
from shepherd.store.reader import Reads


class PastWork(NamedTuple):
    commit: str
    at: int
    head: str | None = None  # The commit that the workspace had checked out.
    onto: str | None = None  # For landed work, the base's tip just before.


def of_turns(db: Reads, session: SessionRecord) -> list[PastWork]:
    turns = checkpoints.of_session(db, session.id)
    return [PastWork(t.snapshot.commit, t.created_at, t.snapshot.head) for t in turns if t.snapshot]


async def entries(workspace: Workspace, works: Collection[PastWork]) -> list[Entry]:
    """Leave out what the session started with, and what it has only taken over from its base."""
    repo, found = Path(workspace.repo_path), []
    given = await _changes(repo, workspace.base_commit, workspace.changes or workspace.base_commit)
    for work in works:
        changes = await _changes(repo, await _fork_point(workspace, work), work.commit)
        own = changes.items() - given.items()
        found += [Entry("file", path, work.at, blob=blob) for path, blob in sorted(own)]
    return found


async def _fork_point(workspace: Workspace, work: PastWork) -> str:
    repo, start = Path(workspace.repo_path), workspace.base_commit
    if work.head == start:
        return start
    bases = [work.onto] if work.onto else await _bases_at(repo, workspace.base_branch, work.at)
    return await git.ask(repo, "merge-base", work.commit, start, *bases) or start


async def _bases_at(repo: Path, branch: str, at: int) -> list[str]:
    """Ask the reflog where the base was, because by now it may hold the session's own commits."""
    found = []
    for ref in await git.refs(repo, f"refs/heads/{branch}", f"refs/remotes/*/{branch}"):
        found.append(await git.commit_of(repo, f"{ref}@{{{at // 1000}}}") or ref)
    return found


async def _changes(repo: Path, since: str, commit: str) -> dict[str, str]:
    """Map each changed path to the id of its new content."""
    if since == commit:
        return {}
    fields = git.split_paths(await object_facts.text(repo, "diff-tree", "-r", "-z", since, commit))
    rows = zip(fields[::2], fields[1::2], strict=True)
    return {git.shown(path): details.split()[3] for details, path in rows}
