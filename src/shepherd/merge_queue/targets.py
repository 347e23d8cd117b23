"""Chooses the branch that a session's work lands on."""

from pathlib import Path

from msgspec.structs import replace

from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.domain.text import listing, suggest
from shepherd.git import git, merging


async def resolve(
    session: SessionRecord, snapshot: Snapshot, onto: str | None
) -> tuple[Workspace, str]:
    """Return the workspace as it is with ``onto`` as its base branch, and that branch's tip."""
    workspace = session.own_workspace
    repo, base = Path(workspace.repo_path), workspace.base_branch
    tip = await git.commit_of(repo, f"refs/heads/{base}")
    if tip and onto in (None, base):
        return workspace, tip
    tips = await git.refs(repo, "--sort=-committerdate", "refs/heads")
    known = [ref.removeprefix("refs/heads/") for ref in tips]
    known = [name for name in known if name != workspace.branch]
    if onto is None:
        raise WrongState(
            f"{repo} has no branch {base} to land on. Choose a branch with `--onto BRANCH` (`onto` "
            f"in the API). It has {listing(known) or 'no other'}."
        )
    if onto == workspace.branch:
        raise BadInput(f"{onto} is the session's own branch. Choose the branch to land it on.")
    if onto not in known:
        hint = suggest(onto, known) or " Create it first, or choose one that exists."
        raise BadInput(f"{repo} has no local branch `{onto}`.{hint}")
    _require_free_to_move(session, onto, base_exists=tip is not None)
    # What the agent has merged in from its old base is not its work, and must not land.
    started = forked_at = workspace.forked_at or workspace.base_commit
    if old_tip := await merging.base_tip(workspace):
        fork = await merging.fork_point(replace(workspace, landed=None), snapshot.commit, old_tip)
        forked_at = fork.commit
    moved = replace(workspace, base_branch=onto)
    if forked_at != started:
        moved.forked_at = forked_at
    return moved, tips[f"refs/heads/{onto}"]


def _require_free_to_move(session: SessionRecord, onto: str, *, base_exists: bool) -> None:
    base, pull = session.own_workspace.base_branch, session.pull_request
    if base_exists and session.own_workspace.landed:
        raise WrongState(
            f"Work of {session.name} has landed on {base} already. Land the rest there too, and "
            f"copy it to {onto} with `git cherry-pick`."
        )
    if pull and pull["state"] == "open" and base.partition("/")[2] != onto:
        raise WrongState(
            f"{session.name} has an open pull request for {base}. Close that before you land the "
            f"work on {onto}."
        )
