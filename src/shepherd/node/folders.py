"""The node's state folder: a cache of each repo, the folders of runs and spares, and a trash."""

import asyncio
import os
import pwd
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.system.files import remove_tree, take_lock, write_private

LOCK_FILE = "job.lock"
_NEVER = "kept"


def node_environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Return the node's environment without Nomad's variables and with a usable HOME.

    A system service may have no HOME, or root's.
    """
    env = {k: v for k, v in inherited.items() if not k.startswith(("NOMAD_", "SHEPHERD_"))}
    if not os.access(env.get("HOME", ""), os.W_OK):
        env["HOME"] = pwd.getpwuid(os.getuid()).pw_dir
    return {"LANG": "C.UTF-8"} | env


class NodeHome:
    def __init__(self, inherited: Mapping[str, str]) -> None:
        default = Path(node_environment(inherited)["HOME"], ".local/state/shepherd-node")
        self.path = Path(inherited.get("SHEPHERD_NODE_HOME") or default).resolve()
        self.repos, self.sessions, self.warm, self.trash = (
            self.path / n for n in ("repos", "sessions", "warm", "trash")
        )

    def create(self) -> None:
        try:
            for folder in (self.path, self.repos, self.sessions, self.warm, self.trash):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ToolFailed(
                f"Cannot use {self.path}: {error.strerror}. Set SHEPHERD_NODE_HOME in the "
                "environment of the node's Nomad client to a folder that the job's user can write."
            ) from None

    def folder_of(self, session_id: str, run: int | None = None) -> Path:
        """Return a run's folder. The active run has no suffix, so its paths never change."""
        return self.sessions / (session_id if run is None else f"{session_id}.{run}")

    def find(self, session_id: str, run: int) -> Path | None:
        folders = (self.folder_of(session_id), self.folder_of(session_id, run))
        return next((folder for folder in folders if run_in(folder) == run), None)

    def move_to_trash(self, folder: Path, days: float | None) -> None:
        until = _NEVER if days is None else int(time.time() + days * 86_400)
        folder.rename(self.trash / f"{folder.name.partition('.')[0]}.{run_in(folder)}.{until}")

    def find_in_trash(self, session_id: str, run: int) -> Path | None:
        return next(self.trash.glob(f"{session_id}.{run}.*"), None)

    def discard(self, folder: Path) -> None:
        """Take a folder away in one step. It is deleted when the trash is next emptied."""
        folder.rename(self.trash / f"{folder.name}.0")

    def empty_trash(self) -> None:
        for folder in self.trash.iterdir():
            until = folder.name.rpartition(".")[2]
            if until.isdecimal() and int(until) < time.time():
                with suppress(OSError):  # Another job may be emptying the trash too.
                    remove_tree(folder)


def run_in(folder: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int((folder / "run").read_text())
    return None


def mark(folder: Path, run: int) -> None:
    write_private(folder / "run", str(run).encode())


async def lock(folder: Path) -> int | None:
    """Lock the folder, waiting for any other job. Return None if that job removed the folder."""
    with suppress(FileNotFoundError):
        while (held := await asyncio.to_thread(take_lock, folder / LOCK_FILE)) is None:
            pass
        with suppress(FileNotFoundError):
            if (folder / LOCK_FILE).stat().st_ino == os.fstat(held).st_ino:
                return held
        os.close(held)
    return None
