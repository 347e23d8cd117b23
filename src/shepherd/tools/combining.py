"""Makes commits that carry work from one session to the next, without any checkout."""

from collections.abc import Sequence
from pathlib import Path

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.session import Snapshot
from shepherd.tools import git

_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Shepherd"), ("EMAIL", "shepherd@localhost"))
}


async def as_commit(repo: Path, snapshot: Snapshot, title: str) -> str:
    """Return the snapshot's HEAD, with one commit on top if some work was uncommitted."""
    trees = await git.git(
        repo, "rev-parse", *(f"{c}^{{tree}}" for c in (snapshot.commit, snapshot.head))
    )
    tree, committed_tree = trees.split()
    return (
        snapshot.head
        if tree == committed_tree
        else await _commit(repo, tree, [snapshot.head], title)
    )


async def merged(repo: Path, commits: Sequence[str]) -> str:
    """Return one commit that holds them all. Raises WrongState, naming the files, on a conflict."""
    result, *others = (await git.git(repo, "merge-base", "--independent", *commits)).split()
    for other in others:
        done = await git.attempt(
            repo, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", result, other
        )
        if done.code not in (0, 1) or not done.stdout:
            raise ToolFailed("Merging the work of several tasks takes git 2.38. Upgrade git.")
        tree, *conflicts = git.split_paths(done.stdout.decode(errors="replace"))
        if done.code:
            raise WrongState(
                f"The tasks that it waits for conflict in {', '.join(conflicts[:10])}. "
                "Have one of their agents resolve that, then retry this task."
            )
        result = await _commit(repo, tree, [result, other], "Merge the work of earlier tasks")
    return result


async def _commit(repo: Path, tree: str, parents: Sequence[str], message: str) -> str:
    listed = [word for parent in parents for word in ("-p", parent)]
    words = message.replace("\0", "").encode()
    return await git.git(
        repo, "commit-tree", "--no-gpg-sign", *listed, tree, stdin=words, env=_AUTHOR
    )
