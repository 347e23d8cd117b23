"""Notices that a repo's folder is gone, and points its sessions at the folder that it moved to."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from shepherd.auth.tokens import ScopedTokens
from shepherd.backlog.tasks import Backlog
from shepherd.domain import responses
from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.git import git, pins
from shepherd.merge_queue.landings import Landings
from shepherd.schedules.service import Schedules
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import forges, repos, rules
from shepherd.store.database import Database
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Repos
from shepherd.workspaces.worktrees import admin_folder

_CHECK_EVERY_S = 2


@dataclass(eq=False)
class Relocation:
    _db: Database
    _background: Background
    _registry: SessionRegistry
    _repos: Repos
    _workspaces: Workspaces
    _landings: Landings
    _backlog: Backlog
    _tokens: ScopedTokens
    _schedules: Schedules

    def __post_init__(self) -> None:
        self._background.add_loop(Periodic("repo check", self._note_missing_repos, _CHECK_EVERY_S))

    async def relocate(self, repo_path: str, old_path: str | None) -> responses.Relocated:
        """Point sessions at a moved repo. Without ``old_path``, infer it from the repo's refs."""
        repo = await self._repos.root(repo_path)
        if old_path:
            moved = [os.path.realpath(os.path.expanduser(old_path))]  # noqa: PTH111
            await self._check_moved(moved[0], repo)
        else:
            known = {workspace.repo_path for _, workspace in self._sessions()}
            gone = sorted(path for path in known if git.is_gone(Path(path)))
            moved = [path for path in gone if await self._has_sessions_of(repo, path)]
        if not moved:
            raise WrongState(
                f"{repo} has the work of no session whose repo is gone. Run this in the folder "
                "that you moved, not in another clone, or name the old path with `--from`."
            )
        sessions = [(s, w) for s, w in self._sessions() if w.repo_path in moved]
        for session, _ in sessions:
            async with self._workspaces.in_use[session.id]:
                if (link := _worktree_link(session)).is_file():
                    link.write_bytes(b"gitdir: %s\n" % os.fsencode(await admin_folder(repo, link)))
        for old in moved:  # No await here, so that all records change in one commit.
            self._rewrite_records(old, repo)
        await self._db.committed()
        return {"repoPath": str(repo), "oldPaths": moved, "sessionIds": [s.id for s, _ in sessions]}

    async def _check_moved(self, old: str, repo: Path) -> None:
        has_sessions = any(workspace.repo_path == old for _, workspace in self._sessions())
        planned = (self._backlog.tasks.values(), self._schedules.all.values())
        has_tasks = any(each.repo_path == old for kind in planned for each in kind)
        if not (has_sessions or has_tasks or repos.config(self._db, old)):
            raise WrongState(f"No session, task or setting names {old}. Check the old path.")
        if not git.is_gone(Path(old)) and (
            not has_sessions or await self._has_sessions_of(Path(old), old)
        ):
            raise WrongState(f"{old} is still there. Move it first, or go on using it.")
        if has_sessions and not await self._has_sessions_of(repo, old):
            raise WrongState(
                f"{repo} has none of the work of the sessions in {old}, so it is another clone. "
                "Choose the folder that you moved."
            )

    async def _has_sessions_of(self, repo: Path, old: str) -> bool:
        owners = await pins.owners(repo)
        for session in (s for s, workspace in self._sessions() if workspace.repo_path == old):
            link = _worktree_link(session)
            if session.id in owners or (
                link.is_file() and (await admin_folder(repo, link)).is_dir()
            ):
                return True
        return False

    def _rewrite_records(self, old: str, repo: Path) -> None:
        for session, workspace in self._sessions():
            if workspace.repo_path == old:
                workspace.repo_path, workspace.repo_is_gone = str(repo), False
                # A running sandbox keeps reading the objects at their old path. Later sandboxes get
                # them mounted there too, so the clone need not change.
                for store in workspace.borrowed_objects:
                    if (was := Path(workspace.moved_objects.get(store, store))).is_relative_to(old):
                        workspace.moved_objects[store] = str(repo / was.relative_to(old))
                self._registry.announce(session)
        for landing in [each for each in self._landings.all.values() if each.repo_path == old]:
            self._landings.update(landing, repo_path=str(repo))
        for task in [each for each in self._backlog.tasks.values() if each.repo_path == old]:
            self._backlog.update(task, repo_path=str(repo))
        for key, issue in forges.issues(self._db).items():
            if issue.repo_path == old:
                issue.repo_path = str(repo)
                forges.save_issue(self._db, key, issue)
        self._schedules.relocate(old, str(repo))
        repos.relocate(self._db, old, str(repo))
        rules.relocate(self._db, old, str(repo))
        self._tokens.relocate(old, str(repo))

    async def _note_missing_repos(self) -> None:
        watched = [(s, w) for s, w in self._sessions() if w.repo_is_gone or not s.archived_at]
        paths = {workspace.repo_path for _, workspace in watched}
        gone = await asyncio.to_thread(lambda: {path for path in paths if git.is_gone(Path(path))})
        for session, workspace in watched:
            if workspace.repo_is_gone != (workspace.repo_path in gone):
                workspace.repo_is_gone = not workspace.repo_is_gone
                self._registry.announce(session)

    def _sessions(self) -> list[tuple[SessionRecord, Workspace]]:
        listed = self._registry.listed(with_archived=True)
        return [(session, session.workspace) for session in listed if session.workspace]


def _worktree_link(session: SessionRecord) -> Path:
    """Return a worktree's `.git` file. A clone's `.git` is the agent's, and is never read."""
    return Path(os.devnull) if session.has_clone else Path(session.own_workspace.path, ".git")
