"""Builds the commit that a landing puts on the base branch, and pushes it to a remote."""

import os
from pathlib import Path

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.landings import Landing
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line, without_passwords
from shepherd.git import diffs, git, lfs, merging, publishing
from shepherd.git.branches import NO_HOOKS

_TITLE_CHARS = 72
_MAX_LISTED = 50


async def make(
    landing: Landing, session: SessionRecord, tip: str, fork: merging.ForkPoint, tree: str
) -> str:
    """Create the commit to land. Raise WrongState if it would break the repo's rules."""
    repo = Path(landing.repo_path)
    await _check_submodules(repo, tip, tree)
    commit = await _commit(landing, session, tip, fork, tree)
    await publishing.check_filters(
        repo, session, snapshot=landing.head, commit=commit, published=[tip], result=tree
    )
    await _check_signatures(repo, tip, commit)
    return commit


async def _commit(
    landing: Landing, session: SessionRecord, tip: str, fork: merging.ForkPoint, tree: str
) -> str:
    repo = Path(landing.repo_path)
    head = await git.git(repo, "rev-parse", f"{landing.head}^1")
    own = (f"--max-count={_MAX_LISTED}", "--no-merges", head, f"^{tip}", f"^{fork.commit}")
    logged = await git.attempt(repo, "log", "--no-show-signature", "-z", "--format=%B", *own, "--")
    messages = [text.strip() for text in git.shown(logged.stdout).split("\0") if text.strip()]
    title = one_line(session.prompt.strip().split("\n")[0], _TITLE_CHARS) or session.name
    # After a force push to the base, a merge commit would bring the dropped commits back.
    if landing.method == "merge" and not fork.base_rewritten:
        files = await git.git(repo, "rev-parse", f"{landing.head}^{{tree}}")
        if files != await git.tree_of(repo, head) or await git.is_ancestor(repo, head, tip):
            head = await merging.commit_as_user(repo, files, [head], title)
        message = landing.message or f"Merge {session.name}\n\n{title}"
        return await merging.commit_as_user(repo, tree, [tip, head], message)
    subjects = "\n".join("- " + text.split("\n")[0] for text in reversed(messages))
    message = messages[0] if len(messages) == 1 else f"{title}\n\n{subjects}"
    return await merging.commit_as_user(repo, tree, [tip], landing.message or message)


async def push(repo: Path, remote: str, commit: str, branch: str) -> None:
    """Push with the user's own credentials, never by force. Safe to repeat."""
    target = f"{commit}:refs/heads/{branch}"
    content = await publishing.lfs_content(repo, commit, [f"--remotes={remote}"])
    uploads = lfs.push_arguments(remote, content)
    for command in (*uploads, ["push", "--quiet", "--", remote, target]):
        done = await git.attempt(repo, *NO_HOOKS, *command)
        if done.code != 0:
            said = f"{done.stderr} {git.shown(done.stdout)}"
            raise ToolFailed(
                f"{remote} did not take the push, so {branch} stays as it was. It says: "
                f"{one_line(without_passwords(said), 1_000)}"
            )


async def _check_signatures(repo: Path, tip: str, commit: str) -> None:
    """Refuse unsigned commits if the repo signs its own.

    A merge includes the agent's commits, and a sandboxed agent has no signing key.
    """
    if not await merging.signs_commits(repo):
        return
    added = (await git.git(repo, "rev-list", commit, f"^{tip}")).split()
    commits = await git.read_objects(repo, added)
    headers = (content.partition(b"\n\n")[0] for content in commits.values())
    if unsigned := sum(b"\ngpgsig" not in lines for lines in headers):
        raise WrongState(
            f"Your repo signs its commits (`commit.gpgSign`), and a merge would bring in "
            f"{unsigned} of the agent's that are not signed. Land it as one signed commit with "
            "`shepherd land --squash`."
        )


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
