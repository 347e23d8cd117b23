"""Keeps OpenCode's start from changing config files.

It adds `$schema` to each file that it loads. It also moves the settings of its UI to a new
`tui.json` and leaves a backup, even in a repo whose config it has been told to ignore.
"""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath

from shepherd.providers.opencode import config
from shepherd.providers.opencode.repo_files import RepoFiles

_SCHEMA = b'{\n  "$schema": "https://opencode.ai/config.json",'
_UI_KEYS = {"theme", "keybinds", "tui"}
_BACKUP = ".tui-migration.bak"


def spare_user_config(env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """If OpenCode would rewrite the user's files, return variables that give it copies.

    Commands inherit those variables, so everything else in the config home is linked.
    """
    own = config.folder(env)
    files = [own / name for name in config.GLOBAL_NAMES if (own / name).is_file()]
    if all("$schema" in each and not each.keys() & _UI_KEYS for each in map(config.read, files)):
        return {}
    (scratch / own.name).mkdir(parents=True)
    for path in {*own.parent.iterdir(), *own.iterdir()} - {own}:
        stand_in = scratch / path.relative_to(own.parent)
        if path in files:
            stand_in.write_bytes(path.read_bytes())
        else:
            stand_in.symlink_to(path)
    return {"XDG_CONFIG_HOME": str(scratch)}


class RepoOriginals:
    """A repo's files must be loaded from where they are, so changes to them are undone instead."""

    def __init__(self, repo: RepoFiles) -> None:
        self._workspace, self._originals = repo.workspace, repo.configs()
        self._had = {
            path
            for name in self._originals
            for path in (name + _BACKUP, _ui_file(name))
            if os.path.lexists(repo.workspace.path / path)
        }

    def restore(self) -> None:
        """Undo only what is provably OpenCode's own change, since the agent may be at work."""
        for name, original in self._originals.items():
            was_moved = name + _BACKUP not in self._had and self._read(name + _BACKUP) == original
            if was_moved or self._read(name) == re.sub(rb"\A\s*\{", _SCHEMA, original) != original:
                made = {name + _BACKUP, _ui_file(name)} - self._had if was_moved else set()
                with suppress(OSError):
                    self._put_back(PurePosixPath(name), original, made)

    def _read(self, name: str) -> bytes | None:
        with suppress(OSError), self._workspace.open(name) as file:
            return file.read(2 * max(map(len, self._originals.values())) + len(_SCHEMA))
        return None

    def _put_back(self, path: PurePosixPath, original: bytes, made: set[str]) -> None:
        no_links = os.O_NOFOLLOW if self._workspace.sandboxed else 0
        with ExitStack() as opened:
            folder = None
            for part in (str(self._workspace.path), *path.parent.parts):
                flags = os.O_DIRECTORY | (0 if folder is None else no_links)
                opened.callback(os.close, folder := os.open(part, flags, dir_fd=folder))
            flags = os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK | no_links
            with os.fdopen(os.open(path.name, flags, dir_fd=folder), "wb") as file:
                file.write(original)
            for name in made:
                os.unlink(PurePosixPath(name).name, dir_fd=folder)


def _ui_file(name: str) -> str:
    return str(PurePosixPath(name).with_name("tui.json"))
