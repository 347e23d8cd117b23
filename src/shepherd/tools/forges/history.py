"""Makes the commit that carries a snapshot to a branch that others may have added to."""

from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Snapshot
from shepherd.tools import git

_STAND_IN = ("-c", "user.name=Shepherd", "-c", "user.email=shepherd@localhost")


async def contains(repo: Path, commit: str | None, ancestor: str) -> bool:
    asked = ("merge-base", "--is-ancestor", ancestor)
    return commit is not None and await git.ask(repo, *asked, commit) is not None


async def fork_point(repo: Path, one: str, other: str) -> str | None:
    return await git.ask(repo, "merge-base", one, other)


async def tree_of(repo: Path, commit: str) -> str:
    return await git.git(repo, "rev-parse", "--verify", f"{commit}^{{tree}}")


async def changed(repo: Path, old: str, new: str, folders: tuple[str, ...]) -> set[str]:
    listed = await git.git(repo, "diff-tree", "-r", "-z", "--name-only", old, new, "--", *folders)
    return set(git.split_paths(listed))


async def messages(repo: Path, commit: str, *not_in: str) -> list[str]:
    """List the messages of the latest hundred commits, oldest first."""
    shape = ("--no-merges", "--no-show-signature", "--reverse", "-100", "-z", "--format=%B")
    done = await git.attempt(repo, "log", *shape, commit, "--not", *not_in)
    return [
        text.strip() for text in done.stdout.decode(errors="replace").split("\0") if text.strip()
    ]


async def with_uncommitted(repo: Path, snapshot: Snapshot, message: str) -> str:
    tree = await tree_of(repo, snapshot.commit)
    if tree == await tree_of(repo, snapshot.head):
        return snapshot.head
    return await commit(repo, tree, [snapshot.head], message)


async def merge(repo: Path, one: str, other: str) -> tuple[str, list[str]]:
    """Return the merged tree, and the files that conflict."""
    done = await git.attempt(
        repo, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other
    )
    if done.code not in (0, 1) or not done.stdout:
        raise ToolFailed(f"git could not merge, which takes version 2.38: {done.stderr[:200]}")
    tree, *conflicts = git.split_paths(done.stdout.decode(errors="replace"))
    return tree, conflicts


async def replay(repo: Path, since: str, work: str, onto: str) -> tuple[str, list[str]]:
    """Merge as if ``since`` were the fork point, which git cannot be told before 2.40."""
    start = await commit(repo, f"{since}^{{tree}}", [], "Start")
    sides = [await commit(repo, f"{side}^{{tree}}", [start], side) for side in (onto, work)]
    return await merge(repo, *sides)


async def commit(repo: Path, tree: str, parents: list[str], message: str) -> str:
    """Commit in the user's name, if git knows it."""
    known = await git.ask(repo, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
    listed = [word for parent in parents for word in ("-p", parent)]
    words = message.replace("\0", "").encode() + b"\n"
    return await git.git(
        repo, *(() if known else _STAND_IN), "commit-tree", *listed, tree, stdin=words
    )
