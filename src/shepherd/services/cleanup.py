"""Empties the trash of what is past its time, and of nothing else."""

import asyncio
import logging
from collections.abc import Collection
from pathlib import Path

from shepherd.domain import shapes
from shepherd.home import Home
from shepherd.services.supervisor import Supervisor
from shepherd.tools import git
from shepherd.tools.clock import now_ms
from shepherd.tools.files import remove_tree

log = logging.getLogger(__name__)

_DAY_MS = 86_400_000
_EVERY_S = 3_600
_UNKNOWN = "No session has a record of it, so it may hold the only copy of some work."


class Cleanup:
    def __init__(self, supervisor: Supervisor, home: Home, trash_days: float) -> None:
        self._supervisor, self._home, self._trash_days = supervisor, home, trash_days

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            try:
                await self.remove([item["path"] for item in (await self.preview())["remove"]])
            except Exception:
                log.exception("Could not empty the trash")

    async def preview(self) -> shapes.Cleanup:
        plan: shapes.Cleanup = {"remove": [], "keep": []}
        for path in sorted(self._home.trash.iterdir()):
            if reason := await self._reason_to_keep(path):
                plan["keep"].append({"path": str(path), "reason": reason})
            else:
                reason = f"Archived over {self._trash_days:g} days ago. Its snapshot stays."
                plan["remove"].append({"path": str(path), "reason": reason})
        used = {s.workspace.path for s in self._supervisor.sessions.values() if s.workspace}
        strays = (path for path in sorted(self._home.workspaces.iterdir()) if str(path) not in used)
        boxes = (
            p for p in self._home.sandboxes.iterdir() if p.name not in self._supervisor.sessions
        )
        plan["keep"] += [{"path": str(path), "reason": _UNKNOWN} for path in (*strays, *boxes)]
        return plan

    async def remove(self, chosen: Collection[str]) -> list[str]:
        """Remove those of the chosen paths that a preview would still list, and return them."""
        removed = []
        for path in sorted(self._home.trash.iterdir()):
            async with self._supervisor.lifecycle[path.name]:
                if str(path) in chosen and not await self._reason_to_keep(path):
                    if (path / "files").exists():  # So that a restore never finds half of them.
                        (path / "files").rename(path / "removing")
                    await asyncio.to_thread(remove_tree, path)
                    # A sandbox's home goes too. Its conversation lies beside that, and stays.
                    await asyncio.to_thread(remove_tree, self._home.sandboxes / path.name / "home")
                    removed.append(str(path))
        return removed

    async def _reason_to_keep(self, path: Path) -> str | None:
        session = self._supervisor.sessions.get(path.name)
        if session is None or session.workspace is None or session.archived_at is None:
            return _UNKNOWN
        snapshot, repo = session.snapshot, Path(session.workspace.repo_path)
        if snapshot is None or not await git.commit_of(repo, snapshot.commit):
            return f"{repo} has no snapshot of {session.name}, so this is the only copy."
        if not snapshot.complete:
            return f"{session.name} holds submodules or other repos, which a snapshot cannot."
        if now_ms() - session.archived_at < self._trash_days * _DAY_MS:
            return f"{session.name} was archived less than {self._trash_days:g} days ago."
        return None
