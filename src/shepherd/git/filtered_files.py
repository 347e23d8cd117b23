"""Finds the files in new commits to which `.gitattributes` gives a filter, such as Git LFS."""

import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from shepherd.git import git

_ATTRIBUTES = ".gitattributes"
_NO_DRIVER = ("unspecified", "unset", "set", "")
_GIT_CRYPT_START = b"\0GITCRYPT\0"


class FilteredFile(NamedTuple):
    path: str
    mode: str
    blob: str
    driver: str


class NewHistory(NamedTuple):
    parents: dict[str, list[str]]  # For each new commit. Parents come before their children.
    # For each new commit, its filtered files that were written in the new history.
    files: dict[str, list[FilteredFile]]
    # The published versions that the new history changed, moved or removed.
    replaced: list[FilteredFile]

    @property
    def all_files(self) -> list[FilteredFile]:
        return list(dict.fromkeys(file for files in self.files.values() for file in files))


class _Change(NamedTuple):
    commit: str
    path: str
    old_blob: str
    mode: str
    blob: str


async def in_new_history(
    repo: Path, tips: Sequence[str], published: Sequence[str], *, also_under: str | None = None
) -> NewHistory:
    """Find the filtered files in the commits that ``tips`` have and ``published`` does not.

    ``published`` holds arguments for `git rev-list`. Both each commit's own attributes and those of
    the tree ``also_under`` apply.
    """
    order = ("--topo-order", "--reverse", "--parents")
    listed = await git.git(repo, "rev-list", *order, *tips, "--not", *published, "--")
    parents = {line.split()[0]: line.split()[1:] for line in listed.split("\n") if line}
    # With -c, a merge shows only what it changed itself, and not what it took from a parent.
    changes = await _changes(repo, list(parents), "-c")
    paths = {change.path for change in changes}
    trees = [*parents, *filter(None, [also_under])]
    drivers = await drivers_in(repo, trees, paths, ends=[*tips, *filter(None, [also_under])])
    if not (filtered := {path for found in drivers.values() for path in found}):
        return NewHistory(parents, {}, [])

    written = {(c.path, c.blob) for c in changes if c.path in filtered and c.mode[:3] == "100"}
    steps: dict[str, list[_Change]] = {commit: [] for commit in parents}
    for change in await _changes(repo, [" ".join([c, *p[:1]]) for c, p in parents.items()]):
        steps[change.commit] += [change] if change.path in filtered else []
    held: dict[str, dict[str, _Change]] = {}
    history = NewHistory(parents, {}, [])
    for commit, its_parents in parents.items():
        before = held.get(its_parents[0], {}) if its_parents else {}
        held[commit] = before | {change.path: change for change in steps[commit]}
        driver = drivers.get(also_under or "", {}) | drivers[commit]
        history.files[commit] = [
            FilteredFile(path, change.mode, change.blob, driver[path])
            for path, change in held[commit].items()
            if path in driver and (path, change.blob) in written and change.mode[:3] == "100"
        ]
        history.replaced.extend(
            FilteredFile(change.path, "", change.old_blob, driver[change.path])
            for change in steps[commit]
            if change.path in driver and change.old_blob.strip("0")
            if (change.path, change.old_blob) not in written
        )
    return history


async def drivers_in(
    repo: Path, trees: Sequence[str], paths: Collection[str], *, ends: Sequence[str] = ()
) -> dict[str, dict[str, str]]:
    """For each tree or commit, map the paths that have a filter to the filter's driver.

    To save look-ups, an attributes file counts only if it is among the paths or in one of ``ends``.
    """
    if not paths:
        return {tree: {} for tree in trees}
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    names = sorted(str(folder / _ATTRIBUTES) for folder in folders)
    if ends:
        there = await _blobs(repo, [f"{end}:{name}" for end in ends for name in names])
        names = [n for n in names if n in paths or any(f"{end}:{n}" in there for end in ends)]
    blobs = await _blobs(repo, [f"{tree}:{name}" for tree in trees for name in names])
    answers: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
    drivers = {}
    for tree in trees:
        files = tuple((name, blobs[key]) for name in names if (key := f"{tree}:{name}") in blobs)
        if files not in answers:
            answers[files] = await _check_attr(repo, files, paths)
        drivers[tree] = answers[files]
    return drivers


async def is_configured(repo: Path, driver: str) -> bool:
    # A driver that has only `smudge` counts, because the user chose not to clean.
    keys = ("process", "clean", "smudge")
    commands = [await git.ask(repo, "config", f"filter.{driver}.{key}") for key in keys]
    return any(commands)


async def missing_filter(repo: Path, files: Iterable[FilteredFile]) -> str | None:
    """Return an error message if one of the files needs a filter that the repo has not set up."""
    for driver, path in {file.driver: file.path for file in files}.items():
        if not await is_configured(repo, driver):
            return (
                f"{git.shown(path)} must pass through the git filter `{driver}`, which your repo "
                f"has not set up. {_how_to_set_up(driver)}"
            )
    return None


def _how_to_set_up(driver: str) -> str:
    if driver == "lfs":
        return "Install Git LFS, and run `git lfs install`."
    if is_git_crypt(driver):
        return "Run `git-crypt unlock` in your checkout."
    return f"Set it up, or say that it is not needed: `git config filter.{driver}.clean cat`."


def is_git_crypt(driver: str) -> bool:
    # The suffix names a git-crypt key.
    return driver == "git-crypt" or driver.startswith("git-crypt-")


async def is_encrypted(repo: Path, blob: str) -> bool:
    """Return whether a blob starts with git-crypt's header or is empty."""
    return await git.start_of_blob(repo, blob, len(_GIT_CRYPT_START)) in (_GIT_CRYPT_START, b"")


async def _changes(repo: Path, lines: Sequence[str], *how: str) -> list[_Change]:
    if not lines:
        return []
    how += ("--stdin", "-r", "-z", "--raw", "--root", "--no-renames")
    output = await git.git(repo, "diff-tree", *how, stdin=git.join_lines(lines))
    fields, found, commit = iter(git.split_paths(output)), [], ""
    for field in fields:
        if field.startswith(":"):  # One colon for each parent, then the modes, then the objects.
            count, about = field.count(":"), field.lstrip(":").split()
            found.append(_Change(commit, next(fields), about[count + 1], about[count], about[-2]))
        else:
            commit = field
    return found


async def _blobs(repo: Path, names: Sequence[str]) -> dict[str, str]:
    if not names:
        return {}
    how = ("-z", "--batch-check=%(objecttype) %(objectname)")
    output, at = await git.git(repo, "cat-file", *how, stdin=git.join_paths(names)) + "\n", 0
    found: dict[str, str] = {}
    for name in names:
        if output.startswith(missing := f"{name} missing\n", at):  # A name may hold a newline.
            at += len(missing)
        else:
            kind, blob = output[at : (end := output.index("\n", at))].split(" ", 1)
            found |= {name: blob} if kind == "blob" else {}
            at = end + 1
    return found


async def _check_attr(
    repo: Path, attributes_files: Sequence[tuple[str, str]], paths: Collection[str]
) -> dict[str, str]:
    """Read attributes through a temporary index, because `check-attr --source` needs git 2.40."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        env |= git.config_variables({"core.sparseCheckout": "false", "core.splitIndex": "false"})
        if entries := git.join_paths(f"100644 {blob}\t{name}" for name, blob in attributes_files):
            await git.git(repo, "update-index", "-z", "--index-info", stdin=entries, env=env)
        ask = ("check-attr", "--cached", "-z", "--stdin", "filter")
        fields = (await git.git(repo, *ask, stdin=git.join_paths(paths), env=env)).split("\0")
    answers = zip(fields[0::3], fields[2::3], strict=False)
    return {path: driver for path, driver in answers if driver not in _NO_DRIVER}
