"""Moves a branch forward, along with the checkout that has it, or else changes nothing.

`git merge --ff-only` moves whichever branch is checked out by the time it runs, and leaves half of
the files changed if it fails. This moves one named ref by compare-and-swap, while it holds the
index locks that keep the user from switching branches. It runs as a script of its own, so that it
finishes and releases those locks even if the server dies. It reads the arguments of `move` as JSON.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

TRY_LATER = 75  # The exit code for a temporary failure.
_LOCK_TIMEOUT_S = 2
_RUNNING_GIT_TIMEOUT_S = 2
_RUNNING_GIT_MAX_AGE_S = 10  # An older git process is a pager, an editor or a daemon.
_REFUSED_BEFORE_WRITING = re.compile(
    "not uptodate|would be (overwritten|removed)|would lose untracked"
)
_TRANSIENT_ERROR = re.compile(
    "unable to write|No space left|Out of diskspace|cannot lock ref|Disk quota"
)
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply")


class Failed(Exception):
    pass


class TryLater(Failed):
    pass


def git(folder: Path, *args: str, index: Path | None = None, stdin: bytes = b"") -> str:
    # Hooks may live among the repo's files, where a sandboxed agent's work could plant one.
    argv = ["git", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}", *args]
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    done = subprocess.run(argv, env=env, input=stdin, capture_output=True, check=False)
    if done.returncode != 0:
        raise Failed(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")


def move(
    repo: str, checkouts: list[str], ref: str, old: str, new: str, reason: str, present: str = ""
) -> None:
    """``checkouts`` are those that have the branch checked out, or may switch to it at any time.

    ``present`` is the tree of ``old`` with those uncommitted changes that may be replaced. git
    still refuses to replace a file that differs from it.
    """
    folders = sorted({Path(checkout).resolve() for checkout in checkouts})
    git_dirs = {folder: Path(git(folder, "rev-parse", "--absolute-git-dir")) for folder in folders}
    with ExitStack() as locks:
        for git_dir in git_dirs.values():
            locks.enter_context(_locked(git_dir / "index.lock"))
        # `git switch` reads the branches before it takes that lock, and writes HEAD after it has
        # released it. So the commands that are running must end, both before and after the move.
        _wait_for_running_git(git_dirs)
        on_branch = [
            c for c in git_dirs if f"refs/heads/{git(c, 'branch', '--show-current')}" == ref
        ]
        if git(Path(repo), "rev-parse", ref) != old:
            raise TryLater("the branch has just moved")
        with ExitStack() as undo_on_failure:
            for checkout in on_branch:
                undo_on_failure.enter_context(
                    _updated(checkout, git_dirs[checkout], old, new, present or old)
                )
            folder = on_branch[0] if on_branch else Path(repo)
            git(folder, "update-ref", "-m", reason, ref, new, old)
        _wait_for_running_git(git_dirs)


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    deadline = time.monotonic() + _LOCK_TIMEOUT_S
    while True:
        with suppress(FileExistsError):
            lock.touch(exist_ok=False)
            break
        if time.monotonic() > deadline:
            raise TryLater(
                f"another git command holds {lock}. If none is running, remove that file"
            )
        time.sleep(0.005)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _wait_for_running_git(checkouts: dict[Path, Path]) -> None:
    running = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "git" and Path(process.cwd()) in checkouts:
                is_recent = process.create_time() > time.time() - _RUNNING_GIT_MAX_AGE_S
                running += [process] if is_recent else []
    psutil.wait_procs(running, _RUNNING_GIT_TIMEOUT_S)


@contextmanager
def _updated(checkout: Path, git_dir: Path, old: str, new: str, present: str) -> Iterator[None]:
    """Update the files and the index, and roll both back if that or the `with` block fails."""
    if any((git_dir / name).exists() for name in _UNFINISHED):
        raise TryLater(f"{checkout} has a merge, cherry-pick or revert that is not finished")
    changed = git(checkout, "diff-tree", "-r", "-z", "--name-only", old, new).split("\0")[:-1]
    with tempfile.TemporaryDirectory(dir=git_dir, prefix="shepherd-landing-") as scratch:
        backup, index = _Backup(Path(scratch)), Path(scratch, "index")
        for path in (git_dir / "index", *(checkout / name for name in changed)):
            backup.add(path)
        # Keep the index's mtime, which git compares with those of the files.
        shutil.copy2(git_dir / "index", index)
        if present != old:
            _stage(checkout, index, old, present)
        with suppress(Failed):  # It fails for each file that the user has edited.
            git(checkout, "update-index", "-q", "--refresh", index=index)
        try:
            git(
                checkout,
                "read-tree",
                "-m",
                "-u",
                "--no-recurse-submodules",
                present,
                new,
                index=index,
            )
            index.replace(git_dir / "index")
            yield
        except BaseException as error:
            # git changed nothing, so a rollback would only undo the user's own edits.
            if _REFUSED_BEFORE_WRITING.search(str(error)):
                raise TryLater(str(error)) from None
            backup.restore()
            raise


def _stage(checkout: Path, index: Path, old: str, new: str) -> None:
    fields = git(checkout, "diff-tree", "-r", "-z", "--raw", old, new).split("\0")
    changes = zip((about.split() for about in fields[0::2]), fields[1::2], strict=False)
    entries = "".join(f"{about[1]} {about[3]}\t{path}\0" for about, path in changes)
    git(checkout, "update-index", "-z", "--index-info", index=index, stdin=os.fsencode(entries))


class _Backup:
    """Backs files up as hard links, so that restoring them needs no disk space and no filters."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved: dict[Path, tuple[Path, tuple[int, int] | None]] = {}
        self._absent: set[Path] = set()
        self._folders: set[Path] = set()

    def add(self, path: Path) -> None:
        if any(folder in self._saved or folder.is_symlink() for folder in path.parents):
            self._absent.add(path)  # A file or link stands where its folder will be.
        elif _is_file(path):
            copy = self._folder / str(len(self._saved))
            try:
                os.link(path, copy, follow_symlinks=False)
            except OSError:  # `.git` is on another disk, or on one without hard links.
                shutil.copy2(path, copy, follow_symlinks=False)
            self._saved[path] = copy, _identity(path)
        elif path.is_dir():  # A submodule, or a folder that a file will replace.
            self._folders.add(path)
        else:
            self._absent |= {path, *(folder for folder in path.parents if not folder.exists())}

    def restore(self) -> None:
        for path in sorted(self._absent, reverse=True):
            if any(folder.is_symlink() for folder in path.parents):
                continue
            with suppress(OSError):  # A folder that is not empty stays.
                path.unlink() if _is_file(path) else path.rmdir()
        for path in self._folders:
            if _is_file(path):
                path.unlink()
            path.mkdir(parents=True, exist_ok=True)
        for path, (copy, identity) in self._saved.items():
            if _identity(path) != identity:
                path.parent.mkdir(parents=True, exist_ok=True)
                for folder, _, _ in [] if _is_file(path) else os.walk(path, topdown=False):
                    Path(folder).rmdir()
                path.unlink(missing_ok=True)
                shutil.move(copy, path)


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (about := path.lstat()).st_ino, about.st_mtime_ns
    return None


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TRY_LATER))
    try:
        move(**json.load(sys.stdin))
    except (Failed, OSError) as error:
        print(error, file=sys.stderr)
        is_temporary = isinstance(error, TryLater) or _TRANSIENT_ERROR.search(str(error))
        sys.exit(TRY_LATER if is_temporary else 1)


if __name__ == "__main__":
    main()
