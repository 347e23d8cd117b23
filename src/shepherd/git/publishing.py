"""The final checks on work before it lands or is pushed, for every sandbox profile."""

import os
from collections.abc import Sequence
from pathlib import Path

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.git import diffs, filtered_files, git, lfs, snapshots
from shepherd.git.filtered_files import FilteredFile


async def check_snapshot(repo: Path, snapshot: str) -> None:
    if blocker := await snapshots.blocker_of(repo, snapshot):
        raise WrongState(blocker)


async def check_filters(
    repo: Path,
    session: SessionRecord,
    *,
    snapshot: str,
    commit: str,
    published: Sequence[str],
    result: str,
) -> None:
    """Raise WrongState unless each filtered file that ``commit`` adds is in its stored form.

    ``commit`` was made from ``snapshot``, and ``result`` is the tree of the two merged with the
    base, which may have gained a filter since the work began.
    """
    history = await filtered_files.in_new_history(repo, [commit], published, also_under=result)
    if session.has_clone:
        await _check_moves_out_of_filters(repo, history, commit, published[0])
    moved = {(file.driver, file.blob) for file in history.replaced}
    if not (files := [f for f in history.all_files if (f.driver, f.blob) not in moved]):
        return
    if problem := await filtered_files.missing_filter(repo, files):
        raise WrongState(problem)
    if session.has_clone and session.snapshot and session.snapshot.original is None:
        raise WrongState(
            f"The snapshot of {session.name} was taken without the git filter that "
            f"{git.shown(files[0].path)} needs. Restore the session, which takes a new one, and "
            "try again."
        )
    pointers = await lfs.pointers_among(repo, files)
    store = await lfs.store_of(repo)
    drivers = await filtered_files.drivers_in(repo, [snapshot, result], {f.path for f in files})
    for file in files:
        if pointer := pointers.get(file.blob):
            is_filtered = True
            if not (store / pointer.path).is_file():
                raise WrongState(
                    f"{git.shown(file.path)} is a Git LFS pointer whose content your repo lacks. "
                    "Get it with `git lfs fetch`, or have the agent write the file again."
                )
        elif file.driver == lfs.DRIVER:
            is_filtered = not await git.start_of_blob(repo, file.blob, 1)
        elif filtered_files.is_git_crypt(file.driver):
            is_filtered = await filtered_files.is_encrypted(repo, file.blob)
        else:
            is_filtered = drivers[result].get(file.path) in (None, drivers[snapshot].get(file.path))
        if not is_filtered:
            raise _unfiltered(file, in_last_commit=file in history.files[commit])


async def lfs_content(repo: Path, commit: str, published: Sequence[str]) -> set[str]:
    """List the Git LFS objects to push with ``commit`` to a remote that has ``published``."""
    files = (await filtered_files.in_new_history(repo, [commit], published)).all_files
    pointers = await lfs.pointers_among(repo, files)
    store = await lfs.store_of(repo)
    # Content that was never fetched, such as that of a renamed file, is already on the remote.
    return {pointer.oid for pointer in pointers.values() if (store / pointer.path).is_file()}


async def missing_lfs_content(repo: Path, commit: str, known: Sequence[str]) -> list[str]:
    """List the files that ``commit`` and its history add to ``known``, whose content is gone."""
    files = (await filtered_files.in_new_history(repo, [commit], known)).all_files
    if not (pointers := await lfs.pointers_among(repo, files)):
        return []
    store = await lfs.store_of(repo)
    gone = {blob for blob, pointer in pointers.items() if not (store / pointer.path).is_file()}
    return sorted({git.shown(file.path) for file in files if file.blob in gone})


async def _check_moves_out_of_filters(
    repo: Path, history: filtered_files.NewHistory, commit: str, base: str
) -> None:
    """Reject a move of a file in its stored form to a path where no filter would decode it."""
    stored = {file.blob: file for file in history.replaced}
    changes = await diffs.changes(repo, base, commit) if stored else []
    moves = {os.fsdecode(c.path): stored[c.new_object] for c in changes if c.new_object in stored}
    drivers = (await filtered_files.drivers_in(repo, [commit], moves))[commit]
    for path, old in moves.items():
        is_empty = not await git.start_of_blob(repo, old.blob, 1)
        if drivers.get(path) != old.driver and not is_empty:
            raise WrongState(
                f"The agent moved {git.shown(old.path)} to {git.shown(path)}, where the git "
                f"filter `{old.driver}` does not apply, so it would land in the form in which git "
                "stores it (encrypted, or as an LFS pointer). Have the agent move it back or add "
                "the new path to `.gitattributes`, or move it in your own checkout."
            )


def _unfiltered(file: FilteredFile, *, in_last_commit: bool) -> WrongState:
    remedy = "Have the agent merge the base and run `git add --renormalize .`, then try again."
    if not in_last_commit:
        remedy = "One of the agent's commits has it so. Have the agent squash them, then try again."
    return WrongState(
        f"{git.shown(file.path)} has not been through the git filter `{file.driver}`, which the "
        f"repo requires for it. {remedy}"
    )
