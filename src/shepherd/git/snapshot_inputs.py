"""Watches everything on which the snapshot of a linked worktree depends."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from shepherd.git.snapshot_script import Folder
from shepherd.system.folder_watches import CannotWatch, FolderWatches, Watch

_SHARED_FILES = ("packed-refs", "reftable/tables.list", "info/exclude", "info/attributes")
_SETTINGS_THAT_NAME_FILES = ("core.excludesfile", "core.attributesfile")


def add_to(watches: FolderWatches, watch: Watch, folder: Folder, env: Mapping[str, str]) -> None:
    """This blocks. Raises CannotWatch, OSError, or the snapshot script's Failed."""
    root, git_dir = str(folder.path), folder.git_dir
    watches.require_support(root)
    watches.require_support(str(git_dir))
    watches.add_files(watch, map(str, {*_shared_files(folder), *_config_files(folder, env)}))
    # A plain `git status` takes the index's lock, even if it then leaves the index as it is.
    watch.ignored = {*_ignored(folder), f"{git_dir}/index.lock"}
    for below in watches.add_tree(watch, root, rule_file=".gitignore")[1:]:
        if os.path.lexists(f"{below}.git"):  # Its HEAD counts, and may be stored anywhere.
            raise CannotWatch(f"{below} is a submodule or another repo")
    watches.add_tree(watch, str(git_dir))


def _ignored(folder: Folder) -> Iterator[str]:
    """List what a pattern matches. git lists a folder only if none of its files is tracked."""
    how = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
    listed = folder.git("status", *how, "--untracked-files=all", "--ignored=matching")
    for entry in os.fsdecode(listed).split("\0"):
        # git obeys a `.gitignore` or `.gitattributes` even if it is ignored.
        if entry.startswith("!! ") and not entry.endswith((".gitignore", ".gitattributes")):
            yield f"{folder.path}/{entry[3:]}"


def _shared_files(folder: Folder) -> Iterator[Path]:
    """List the files that all worktrees share. Their folders change too often to be watched."""
    git_dir = folder.git_dir
    common = git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()
    yield folder.path / ".git"  # Its path leads elsewhere once a folder above it has moved.
    yield from (common / name for name in _SHARED_FILES)
    if (head := os.fsdecode((git_dir / "HEAD").read_bytes())).startswith("ref: "):
        yield (branch := common / head.removeprefix("ref: ").strip())
        if branch.is_file() and branch.read_bytes().startswith(b"ref: "):
            raise CannotWatch("its branch is an alias of another")


def _config_files(folder: Folder, env: Mapping[str, str]) -> Iterator[Path]:
    """List the files that git's settings come from or name, and the user's, which may be new."""
    home = Path(env.get("HOME", "/"))
    own = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "git")
    yield from (own / name for name in ("config", "ignore", "attributes"))
    yield folder.path / env.get("GIT_CONFIG_GLOBAL", home / ".gitconfig")
    fields = os.fsdecode(folder.git("config", "--list", "--show-origin", "-z")).split("\0")
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        source = folder.path / origin.removeprefix("file:")
        if origin.startswith("file:"):
            yield source
        name, _, value = setting.partition("\n")
        is_include = name.startswith("include") and name.endswith(".path")
        if value and (is_include or name in _SETTINGS_THAT_NAME_FILES):
            if value.startswith("~/"):
                yield home / value[2:]
            elif value.startswith(("~", "%(prefix)")):
                raise CannotWatch(f"only git can expand the path in `{name}`")
            else:
                yield (source.parent if is_include else folder.path) / value
