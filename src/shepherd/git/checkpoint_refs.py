"""The refs that keep the commits of a session's checkpoints."""

from collections.abc import Collection
from pathlib import Path

from shepherd.git import git
from shepherd.git.branches import NO_HOOKS


async def pin(repo: Path, session_id: str, commits: Collection[str]) -> None:
    await _update(repo, [f"update {_ref(session_id, commit)} {commit}" for commit in commits])


async def unpin(repo: Path, session_id: str, commits: Collection[str]) -> None:
    await _update(repo, [f"delete {_ref(session_id, commit)}" for commit in commits])


def _ref(session_id: str, commit: str) -> str:
    return f"refs/shepherd/checkpoints/{session_id}/{commit}"


async def _update(repo: Path, commands: list[str]) -> None:
    if commands:
        await git.git(repo, *NO_HOOKS, "update-ref", "--stdin", stdin=git.join_lines(commands))
