"""Finds folders and pins that have no record. They may hold work, so only the user removes them."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shepherd.backlog.tasks import Backlog
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, ToolFailed, WrongState
from shepherd.git import pins
from shepherd.home import Home
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work import scratch
from shepherd.sidecar.run_folder import RunFolder
from shepherd.store.database import Database
from shepherd.system.files import remove_tree
from shepherd.warm_workspaces.pool import WarmPool
from shepherd.workspaces import worktrees

REPLACED_DATABASES = "replaced"

_FOLDER = "No session has a record of it, so it may hold the only copy of some work."
_PINS = "No session has a record of these refs. They may be another state folder's."
_DATABASE = "The database that `shepherd recover` replaced."


@dataclass(eq=False)
class Orphans:
    _db: Database
    _registry: SessionRegistry
    _backlog: Backlog
    _home: Home
    _warm: WarmPool

    async def listed(self) -> list[responses.CleanupItem]:
        reasons = dict.fromkeys(await self._pins(), _PINS)
        reasons |= {str(path): why for path, why in self._folders().items()}
        return [
            {"path": path, "reason": why, "kind": "stray", "sessionId": None, "bytes": 0}
            for path, why in reasons.items()
        ]

    async def remove(self, names: Collection[str]) -> None:
        """Remove these orphans. If any name is not an orphan, remove nothing."""
        if not names:
            return
        pinned, folders = await self._pins(), set(map(str, self._folders()))
        for name in names:
            if name in folders:
                self._refuse_if_in_use(Path(name))
            elif name not in pinned:
                raise BadInput(
                    f"`{name}` is neither a session's id nor an orphan that `shepherd gc` lists."
                )
        for name in names:
            if name in pinned:
                await pins.remove(*pinned[name])
            else:
                await self._remove_folder(Path(name))

    async def _remove_folder(self, path: Path) -> None:
        if path.is_dir() and not path.is_symlink():
            await asyncio.to_thread(remove_tree, path)
        else:
            path.unlink(missing_ok=True)
        is_worktree = path.parent == self._home.work_of(str(path)).workspaces
        for repo in self._repos() if is_worktree else ():
            await worktrees.unregister(repo, path)

    def _folders(self) -> dict[Path, str]:
        home = self._home
        sessions = self._registry.sessions | {warm.id: warm for warm in self._warm.records()}
        used = {session.workspace.path for session in sessions.values() if session.workspace}
        found = [path for path in home.runs.iterdir() if path.name not in sessions]
        for work in home.work_folders:
            found += [path for path in work.workspaces.iterdir() if str(path) not in used]
            for parent in (work.trash, work.sandboxes):
                found += [path for path in parent.iterdir() if path.name not in sessions]
        found = [path for path in found if not path.name.startswith(scratch.PREFIX)]
        replaced = sorted(home.path.glob(f"{REPLACED_DATABASES}/*"))
        return dict.fromkeys(sorted(found), _FOLDER) | dict.fromkeys(replaced, _DATABASE)

    async def _pins(self) -> dict[str, tuple[Path, str]]:
        found = {}
        for repo in self._repos():
            with suppress(ToolFailed):
                for owner in await pins.owners(repo) - self._owners():
                    if not owner.startswith(scratch.PREFIX):
                        found[f"{repo}:refs/shepherd/*/{owner}"] = repo, owner
        return dict(sorted(found.items()))

    def _owners(self) -> set[str]:
        landed = (key for (key,) in self._db.read("SELECT id FROM landings"))
        warm = (record.id for record in self._warm.records())
        return {*self._registry.sessions, *self._backlog.tasks, *landed, *warm}

    def _repos(self) -> set[Path]:
        return {
            Path(s.workspace.repo_path) for s in self._registry.sessions.values() if s.workspace
        }

    def _refuse_if_in_use(self, path: Path) -> None:
        """Refuse to remove a folder whose agent is still running.

        A worktree's name ends with a prefix of its session's id. Other folders are named by the id.
        """
        for run in self._home.runs.iterdir():
            is_its = path.name == run.name or path.name.endswith(f"-{run.name[:8]}")
            if is_its and RunFolder(run).sidecar_is_alive():
                raise WrongState(f"An agent still works in {path}. End that agent first.")
