"""Takes a snapshot of the uncommitted changes in the user's checkout."""

from pathlib import Path

from shepherd.domain.errors import WrongState
from shepherd.domain.session import Workspace
from shepherd.domain.text import listing
from shepherd.existing_work.sources import Source
from shepherd.git import diffs, git, snapshots
from shepherd.repo_setup.warnings import changed_files


async def capture(
    checkout: Path, source: Source, *, wanted: bool, required: bool
) -> tuple[str | None, list[str]]:
    """Return the snapshot, unless there are no changes to take, and notes for the user."""
    holder = await _checkout_of(checkout, source)
    if holder is None and required:
        here = await git.current_branch(checkout)
        hint = f", or add `--from-branch {here}`" if here and not source.is_other_work else ""
        raise WrongState(
            f"The uncommitted changes in {checkout} were not made on top of {source.label}. "
            f"Check that out first{hint}."
        )
    if holder is None or not wanted:
        # The usual warnings of a start cover the changes on a base branch.
        where = checkout if wanted else holder if source.is_other_work else None
        files = await changed_files(where) if where else []
        left_out = f"The agent does not get the uncommitted changes to {listing(files, 3)} in"
        return None, [f"{left_out} {where}."] if files else []
    return await _snapshot(holder, source.commit)


async def _checkout_of(checkout: Path, source: Source) -> Path | None:
    """Return the checkout whose changes belong to the source, which may be another worktree."""
    folder = checkout
    if source.branch and await git.current_branch(checkout) != source.branch:
        ref = f"refs/heads/{source.branch}"
        elsewhere = await git.git(checkout, "for-each-ref", "--format=%(worktreepath)", ref)
        folder = Path(elsewhere) if elsewhere and not git.is_gone(Path(elsewhere)) else checkout
    return folder if await git.commit_of(folder, "HEAD") == source.commit else None


async def _snapshot(checkout: Path, head: str) -> tuple[str | None, list[str]]:
    path = str(checkout)
    place = Workspace(repo_path=path, base_branch="", base_commit=head, branch="", path=path)
    report = await snapshots.take(place, "asked")
    if report.in_progress not in (None, "bisect"):
        raise WrongState(
            f"{checkout} is in the middle of a {report.in_progress}. Finish or abort that first."
        )
    snapshot = await snapshots.read(checkout, report.commit, None)
    if snapshot.head != head:
        raise WrongState(f"{checkout} has just moved to another commit. Try again.")
    if snapshot.blocker:
        why = snapshot.blocker.replace("Have the agent ignore", "Ignore")
        raise WrongState(f"The changes in {checkout} cannot all be taken. {why}")
    notes = [] if report.complete else ["Nested git repos and submodules' files are left out."]
    trees = (snapshot.tree, snapshot.index_tree)
    changed = {c.path for tree in trees for c in await diffs.changes(checkout, head, tree)}
    if not changed:
        return None, [f"{checkout} has no uncommitted changes.", *notes]
    files = listing(sorted(map(git.shown, changed)), 3)
    return snapshot.commit, [f"The agent gets a copy of your changes to {files}.", *notes]
