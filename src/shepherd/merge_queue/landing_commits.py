"""Builds the commit that a landing puts on the base branch."""

import os
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.shipping_responses import LandMethod
from shepherd.domain.text import listing
from shepherd.git import diffs, git, merging, publishing
from shepherd.merge_queue import commit_messages

_MAX_LISTED = 50


class Draft(NamedTuple):
    """What a landing will commit."""

    repo: Path
    snapshot: str
    tip: str
    tree: str
    message: str
    # These are set only for a merge: the agent's last commit, the messages of its new commits, and
    # the message of the commit that is made of its uncommitted files.
    merged: str | None = None
    merged_messages: tuple[str, ...] = ()
    uncommitted_message: str | None = None


class Merge(NamedTuple):
    """A snapshot, merged with the tip of a workspace's base branch."""

    workspace: Workspace
    snapshot: str
    tip: str
    fork: merging.ForkPoint
    result: merging.Merged

    def describe_conflict(self) -> str:
        where = listing(self.result.conflicts) or "its folders"
        return f"It conflicts with {self.workspace.base_branch} in {where}."


async def merge(workspace: Workspace, snapshot: str, tip: str) -> Merge:
    fork = await merging.fork_point(workspace, snapshot, tip)
    result = await merging.onto(Path(workspace.repo_path), tip, snapshot, fork)
    return Merge(workspace, snapshot, tip, fork, result)


async def draft(
    session: SessionRecord, merge: Merge, method: LandMethod, message: str | None
) -> Draft:
    """Plan the commit. ``message`` is the user's own, to which only co-authors are added."""
    workspace, snapshot, tip, fork, result = merge
    repo, message = Path(workspace.repo_path), (message or "").strip()
    head = await git.git(repo, "rev-parse", f"{snapshot}^1")
    # Commits that were squashed by an earlier landing are not in the base's history.
    landed = [workspace.landed.work] if workspace.landed else []
    messages = await _messages(repo, head, tip, fork.commit, *landed)
    changed, uncommitted = (
        await _changes(repo, tip, result.tree),
        await _changes(repo, head, snapshot),
    )
    undescribed = {path: letter for path, letter in uncommitted.items() if path in changed}
    if all(map(commit_messages.is_provisional, messages)):
        prompt = "" if workspace.landed else session.prompt  # It describes the first landing.
        summary = commit_messages.from_prompt(prompt, changed)
    else:
        summary = commit_messages.from_commits(messages, undescribed)

    def with_trailer(text: str) -> str:
        return commit_messages.with_session(text, session.name, session.id)

    # After a force push to the base, a merge commit would bring the dropped commits back.
    if method == "squash" or fork.base_rewritten:
        authors = await _other_authors(workspace, tip, fork.commit, *landed)
        credited = commit_messages.with_co_authors(message or summary, authors)
        return Draft(
            repo, snapshot, tip, result.tree, credited if message else with_trailer(credited)
        )
    subject = summary.partition("\n")[0]
    message = message or with_trailer(f"Merge branch '{workspace.branch}'\n\n{subject}")
    last = None
    if uncommitted or await git.is_ancestor(repo, head, tip):
        last = with_trailer(commit_messages.from_files(uncommitted) if messages else summary)
    return Draft(repo, snapshot, tip, result.tree, message, head, tuple(messages), last)


async def make(session: SessionRecord, draft: Draft) -> str:
    """Create the commit to land. Raise WrongState if it would break the repo's rules."""
    repo, tip, merged = draft.repo, draft.tip, draft.merged
    await _check_submodules(repo, tip, draft.tree)
    if problem := await why_unsigned(session, draft):
        raise WrongState(problem)
    if merged and draft.uncommitted_message:
        files = f"{draft.snapshot}^{{tree}}"
        merged = await merging.commit_as_user(repo, files, [merged], draft.uncommitted_message)
    parents = [tip, merged] if merged else [tip]
    commit = await merging.commit_as_user(repo, draft.tree, parents, draft.message)
    await publishing.check_filters(
        repo, session, snapshot=draft.snapshot, commit=commit, published=[tip], result=draft.tree
    )
    return commit


async def why_unsigned(session: SessionRecord, draft: Draft) -> str | None:
    """Return the refusal for a merge that would bring unsigned commits into a repo that signs."""
    repo = draft.repo
    if not (draft.merged and await merging.signs_commits(repo)):
        return None
    added = (await git.git(repo, "rev-list", draft.merged, f"^{draft.tip}")).split()
    unsigned = 0
    for commit, content in (await git.read_objects(repo, added)).items():
        is_signed = b"\ngpgsig" in content.partition(b"\n\n")[0]
        if is_signed and session.has_clone:  # Its agent lacks the user's key, but may use another.
            is_signed = await git.ask(repo, "verify-commit", commit) is not None
        unsigned += not is_signed
    if not unsigned:
        return None
    return (
        f"Your repo signs its commits (`commit.gpgSign`), and a merge would bring in {unsigned} of "
        "the agent's that you have not signed. Land it as one signed commit with "
        "`shepherd land --squash`."
    )


async def _messages(repo: Path, head: str, *not_in: str) -> list[str]:
    """List the messages of the latest commits, oldest first."""
    how = ("--no-show-signature", "--encoding=UTF-8", "--topo-order", "--reverse", "--no-merges")
    which = (f"--max-count={_MAX_LISTED}", "--ignore-missing", head, "--not", *not_in, "--")
    logged = await git.output(repo, "log", *how, "-z", "--format=%B", *which)
    return [text.strip() for text in git.shown(logged).split("\0") if text.strip()]


async def _other_authors(workspace: Workspace, *not_in: str) -> dict[str, str]:
    """Map the email address of each other author of the work that it started from to their name."""
    if workspace.forked_at is None:
        return {}
    repo, how = Path(workspace.repo_path), ("--no-show-signature", "--encoding=UTF-8", "--reverse")
    which = ("--no-merges", "--ignore-missing", workspace.base_commit, "--not", *not_in, "--")
    logged = git.shown(await git.output(repo, "log", *how, "-z", "--format=%aE%n%aN", *which))
    own = {(await git.ask(repo, "config", "user.email") or "").casefold(), merging.SHEPHERD_EMAIL}
    authors = (entry.partition("\n") for entry in git.split_paths(logged))
    return {email: name for email, _, name in authors if email.casefold() not in own}


async def _changes(repo: Path, old: str, new: str) -> dict[str, str]:
    return {git.shown(c.path): c.letter for c in await diffs.changes(repo, old, new)}


async def _check_submodules(repo: Path, tip: str, tree: str) -> None:
    """Refuse a submodule commit that the user's checkout lacks: it would break the base branch."""
    for change in await diffs.changes(repo, tip, tree):
        folder, wanted = repo / os.fsdecode(change.path), change.new_object
        is_moved = change.is_submodule and change.new_mode == "160000"
        if is_moved and not ((folder / ".git").exists() and await git.commit_of(folder, wanted)):
            raise WrongState(
                f"It moves the submodule {git.shown(change.path)} to {wanted[:12]}, which your "
                "checkout of that lacks. Publish the commit, fetch it there, and try again."
            )
