"""Merges that need no checkout."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Workspace
from shepherd.git import git

SHEPHERD_EMAIL = "shepherd@localhost"
_SHEPHERD = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Shepherd"), ("EMAIL", SHEPHERD_EMAIL))
}


class ForkPoint(NamedTuple):
    """The commit that a session's own changes are measured from."""

    commit: str
    is_merge_base: bool = True
    base_rewritten: bool = False


class Merged(NamedTuple):
    tree: str  # With conflict markers, unless it is clean.
    clean: bool
    conflicts: list[str]


async def base_tip(workspace: Workspace) -> str | None:
    repo, name = Path(workspace.repo_path), workspace.base_branch
    return await git.commit_of(repo, f"refs/heads/{name}") or await git.commit_of(repo, name)


async def fork_point(workspace: Workspace, head: str, tip: str) -> ForkPoint:
    """Return the merge base, corrected for squashed landings and for a rewritten base branch."""
    repo = Path(workspace.repo_path)
    # Work that was squashed is not an ancestor of the base, so it would be landed again.
    landed = workspace.landed
    if (
        landed
        and await git.is_ancestor(repo, landed.commit, tip)
        and not await git.is_ancestor(repo, landed.commit, head)
    ):
        return ForkPoint(landed.work, is_merge_base=False)
    started = workspace.forked_at or workspace.base_commit
    common = await git.ask(repo, "merge-base", tip, head)
    # After a force push, the dropped commits would otherwise count as the agent's work.
    rewritten = common != started and (
        common is None or await git.is_ancestor(repo, common, started)
    )
    if common is None or (rewritten and await git.is_ancestor(repo, started, head)):
        return ForkPoint(started, is_merge_base=False, base_rewritten=True)
    return ForkPoint(common)


async def onto(repo: Path, tip: str, work: str, fork: ForkPoint) -> Merged:
    """Merge what ``work`` has changed since the fork into ``tip``."""
    sides = [tip, work]
    if not fork.is_merge_base:  # This emulates `--merge-base`, which needs git 2.40.
        sides = [await commit(repo, f"{side}^{{tree}}", [fork.commit], "Side") for side in sides]
    return (await merge_all(repo, [(sides[0], sides[1])]))[0]


async def merge_all(
    repo: Path, pairs: Sequence[tuple[str, str]], env: dict[str, str] | None = None
) -> list[Merged]:
    asked = git.join_lines(f"{ours} {theirs}" for ours, theirs in pairs)
    how = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
    done = await git.attempt(repo, "merge-tree", *how, stdin=asked, env=env)
    if done.code != 0 and "usage:" in done.stderr:
        raise ToolFailed(f"Could not try a merge in {repo}: it takes git 2.39. Upgrade git.")
    if done.code != 0:
        raise ToolFailed(f"Could not try a merge in {repo}: {done.stderr}. Fix that and retry.")
    records = (record.split("\0") for record in git.shown(done.stdout).split("\0\0") if record)
    return [Merged(tree, clean == "1", conflicts) for clean, tree, *conflicts in records]


async def try_all(repo: Path, pairs: Sequence[tuple[str, str]]) -> list[Merged]:
    """Like `merge_all`, but write no objects to the repo."""
    objects = repo / await git.git(repo, "rev-parse", "--git-path", "objects")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "info").mkdir()
        Path(scratch, "info/alternates").write_bytes(os.fsencode(objects))
        return await merge_all(repo, pairs, {"GIT_OBJECT_DIRECTORY": scratch})


async def commit(repo: Path, tree: str, parents: Sequence[str], message: str) -> str:
    """Make a commit in Shepherd's name."""
    return await _commit(repo, tree, parents, message, "--no-gpg-sign", _SHEPHERD)


async def commit_as_user(repo: Path, tree: str, parents: Sequence[str], message: str) -> str:
    """Make a commit in the user's name, and sign it if their git config says so."""
    if not await signs_commits(repo):
        return await _commit(repo, tree, parents, message, "--no-gpg-sign", {})
    try:
        return await _commit(repo, tree, parents, message, "-S", {})
    except ToolFailed as error:
        raise ToolFailed(
            "Your repo signs its commits (`commit.gpgSign`), and git could not make a signed one. "
            "Shepherd cannot type a passphrase, so unlock your key in gpg-agent or ssh-agent. "
            "If you have a new ssh-agent, run any `shepherd` command in a shell that has it. "
            f"{error}"
        ) from None


async def signs_commits(repo: Path) -> bool:
    return await git.ask(repo, "config", "--type=bool", "commit.gpgSign") == "true"


async def _commit(
    repo: Path, tree: str, parents: Sequence[str], message: str, signing: str, env: dict[str, str]
) -> str:
    listed = [word for parent in parents for word in ("-p", parent)]
    words = f"{message.replace(chr(0), '').strip()}\n".encode(errors="replace")
    env = env | git.config_variables({"i18n.commitEncoding": "UTF-8"})
    return await git.git(repo, "commit-tree", signing, *listed, tree, stdin=words, env=env)
