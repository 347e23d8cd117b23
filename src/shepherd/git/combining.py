"""Makes commits that carry work from one session to the next, without any checkout."""

from collections.abc import Sequence
from pathlib import Path

from shepherd.domain.errors import WrongState
from shepherd.domain.session import Snapshot
from shepherd.git import git, merging


async def as_commit(repo: Path, snapshot: Snapshot, title: str) -> str:
    """Return the snapshot's HEAD, with one commit on top if some work was uncommitted."""
    if snapshot.tree == await git.tree_of(repo, snapshot.head):
        return snapshot.head
    return await merging.commit(repo, snapshot.tree, [snapshot.head], title)


async def merged(repo: Path, commits: Sequence[str]) -> str:
    """Merge the commits into one. On a conflict, raise WrongState with the files' names."""
    result, *others = (await git.git(repo, "merge-base", "--independent", *commits)).split()
    for other in others:
        [both] = await merging.merge_all(repo, [(result, other)])
        if not both.clean:
            raise WrongState(
                f"The tasks that it waits for conflict in {', '.join(both.conflicts[:10])}. "
                "Have one of their agents resolve that, then retry this task."
            )
        title = "Merge the work of earlier tasks"
        result = await merging.commit(repo, both.tree, [result, other], title)
    return result
