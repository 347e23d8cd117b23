"""Removes trash, old sessions and their pins. Unlanded work is removed only on explicit request."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shepherd.backlog.tasks import Backlog
from shepherd.domain import responses
from shepherd.domain.errors import ShepherdError, ToolFailed, WrongState
from shepherd.domain.events import SessionRemoved
from shepherd.domain.session import SessionRecord
from shepherd.git import git, pins
from shepherd.home import Home, WorkFolder
from shepherd.hosts.environments import Environments
from shepherd.maintenance.orphans import Orphans
from shepherd.maintenance.retention import DAY_MS, Retention
from shepherd.merge_queue.landings import Landings
from shepherd.schedules.service import Schedules
from shepherd.sessions.registry import SessionRegistry
from shepherd.settings import Settings
from shepherd.store import facts, pruning
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system import disk_use
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.files import remove_tree
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

REMOVED_EVENTS = "events of removed sessions"
_DISCARDED = "Its work was discarded."
_FIRST_AFTER_S = 600  # A server on a laptop may never run for a whole hour.
_EVERY_S = 3_600


@dataclass(eq=False)
class Cleanup:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _backlog: Backlog
    _retention: Retention
    _home: Home
    _settings: Settings
    _landings: Landings
    _orphans: Orphans
    _environments: Environments
    _schedules: Schedules

    def __post_init__(self) -> None:
        self._background.add_loop(
            Periodic("clean-up", self.remove_what_is_due, _EVERY_S, first_after_s=_FIRST_AFTER_S)
        )

    async def remove_what_is_due(self) -> None:
        for session in self._archived():
            try:
                await self._remove_chosen(session, [self._trash(session), self._own_path(session)])
            except (ShepherdError, OSError, RecursionError) as error:  # Continue with the others.
                log.warning("Could not clean up session %s: %s", session.id, error)
        await self._retention.trim()
        owners = (
            self._registry.sessions.values(),
            self._backlog.tasks.values(),
            self._schedules.all.values(),
        )
        self._environments.remove_unused({each.environment for kind in owners for each in kind})

    async def preview(self) -> responses.Cleanup:
        found: list[tuple[bool, responses.CleanupItem, list[Path]]] = []
        for session in self._archived():
            found += await self._preview_items(session)
        found += [(False, item, [Path(item["path"])]) for item in await self._orphans.listed()]
        sizes = await disk_use.sizes_of([path for _, _, paths in found for path in paths])
        for _, item, paths in found:
            item["bytes"] = sum(sizes[path] for path in paths)
        return {
            "remove": [item for goes, item, _ in found if goes],
            "keep": [item for goes, item, _ in found if not goes],
            "sizes": await self._sizes(),
            "oldEvents": await self._retention.count_old_events(),
            "unusedDatabaseBytes": pruning.bytes_of(self._db, pruning.unused_pages(self._db)),
        }

    async def remove(
        self, chosen: Collection[str], discard: Collection[str], *, history: bool
    ) -> list[str]:
        """Remove the chosen paths that a preview would still list, and all that is discarded."""
        known = self._registry.sessions
        sessions = [known[name] for name in discard if name in known]
        removed, paths = [name for name in discard if name not in known], set(map(Path, chosen))
        for session in sessions:
            self._check_discard(session)
        # Do this first, because an orphan's repo is found through the sessions that use it.
        await self._orphans.remove(removed)
        for session in sessions:
            await self._discard(session)
            removed.append(str(self._own_path(session)))
        for session in self._archived():
            removed += await self._remove_chosen(session, paths)
        if history:
            await self._retention.trim()
        return removed

    def _archived(self) -> list[SessionRecord]:
        return [session for session in self._registry.sessions.values() if session.archived_at]

    def _trash(self, session: SessionRecord) -> Path:
        return self._work_folder(session).trash / session.id

    def _sandbox(self, session: SessionRecord) -> Path:
        return self._work_folder(session).sandboxes / session.id

    def _work_folder(self, session: SessionRecord) -> WorkFolder:
        return self._home.work_of(session.workspace.path if session.workspace else None)

    def _own_path(self, session: SessionRecord) -> Path:
        """Return the path that stands for the whole session in a preview."""
        return self._home.runs / session.id

    async def _preview_items(
        self, session: SessionRecord
    ) -> list[tuple[bool, responses.CleanupItem, list[Path]]]:
        """List the session's trash, and the session if it is old, each marked to remove or keep."""
        found: list[tuple[bool, responses.CleanupItem, list[Path]]] = []

        def add(kind: responses.CleanupKind, keep: str | None, go: str, *paths: Path) -> None:
            item: responses.CleanupItem = {
                "path": str(paths[0]),
                "reason": keep or go,
                "kind": kind,
                "sessionId": session.id,
                "bytes": 0,
            }
            found.append((keep is None, item, list(paths)))

        if self._trash(session).exists():
            go = f"Archived over {self._settings.trash_days:g} days ago. Its snapshot stays."
            add("trash", await self._why_keep_trash(session), go, self._trash(session))
        if self._is_old(session):
            days = self._settings.retention_days
            go = f"{session.name} was archived over {days:g} days ago, and has no work to land."
            box = self._sandbox(session)
            add("session", await self._why_keep(session), go, self._own_path(session), box)
        return found

    async def _remove_chosen(self, session: SessionRecord, chosen: Collection[Path]) -> list[str]:
        trash, own, removed = self._trash(session), self._own_path(session), []
        if trash not in chosen and own not in chosen:
            return []
        async with self._registry.lifecycle[session.id]:
            if not session.archived_at or session.id not in self._registry.sessions:
                return []
            if trash in chosen and trash.exists() and not await self._why_keep_trash(session):
                await self._empty_trash(session)
                removed.append(str(trash))
            if own in chosen and self._is_old(session) and not await self._why_keep(session):
                await self._forget(session)
                removed.append(str(own))
        return removed

    def _is_old(self, session: SessionRecord) -> bool:
        return session.archived_at is not None and session.archived_at < self._retention.cutoff

    async def _why_keep_trash(self, session: SessionRecord) -> str | None:
        workspace, snapshot, days = session.workspace, session.snapshot, self._settings.trash_days
        repo = Path(workspace.repo_path if workspace else "")
        if not (workspace and snapshot and await git.commit_of(repo, snapshot.commit)):
            return f"{repo} has no snapshot of {session.name}, so this is the only copy."
        if snapshot.stale:
            return f"The last snapshot of {session.name} failed, so this may hold newer work."
        if snapshot.blocker:
            return f"The snapshot of {session.name} is not whole. {snapshot.blocker}"
        if not snapshot.all_refs:
            return f"{session.name} has more refs or stashes than a snapshot keeps."
        if not snapshot.complete:
            return f"{session.name} holds submodules or other repos, which a snapshot cannot."
        if now_ms() - (session.archived_at or now_ms()) < days * DAY_MS:
            return f"{session.name} was archived less than {days:g} days ago."
        return None

    async def _why_keep(self, session: SessionRecord) -> str | None:
        if session.workspace is None:
            return None
        if self._trash(session).exists() and await self._why_keep_trash(session):
            return f"The trash of {session.name} is kept."
        if session.pull_request and session.pull_request["state"] == "open":
            return f"The pull request of {session.name} is open."
        if any(place.path and not place.handed_back for place in session.placements):
            return f"A node has not handed back the work of {session.name}."
        landed = False
        with suppress(ToolFailed):  # The repo may be on a disk that is not mounted.
            landed = session.snapshot is not None and await self._landings.is_landed(session)
        if not landed:
            return f"{session.name} has work that {session.workspace.base_branch} lacks."
        return self._why_needed(session)

    def _why_needed(self, session: SessionRecord) -> str | None:
        if (landing := self._landings.latest(session)) and landing.is_active:
            return f"A landing of {session.name} is under way."
        for task in self._backlog.tasks.values() if session.task_id else ():
            if session.task_id in task.after and (task.unstarted or task.state == "running"):
                return f'The task "{task.title}" starts from the work of {session.name}.'
        return None

    def _check_discard(self, session: SessionRecord) -> None:
        if not session.archived_at:
            raise WrongState(f"{session.name} is not archived. Run `shepherd archive` first.")
        if why := self._why_needed(session):
            raise WrongState(f"{why} Cancel that first.")

    async def _discard(self, session: SessionRecord) -> None:
        async with self._registry.lifecycle[session.id]:
            self._check_discard(session)
            if session.id not in self._registry.sessions:
                return
            task = self._backlog.tasks.get(session.task_id or "")
            if task and task.session_id == session.id and task.state == "done":
                # Otherwise a later task would start from the discarded work, outside its sandbox.
                self._backlog.update(task, state="cancelled", note=_DISCARDED, work=None)
                await git.attempt(Path(task.repo_path), "update-ref", "-d", task.work_ref)
            await self._forget(session)

    async def _empty_trash(self, session: SessionRecord) -> None:
        trash = self._trash(session)
        if (trash / "files").exists():  # Rename first, so a restore never finds a partial tree.
            await asyncio.to_thread(remove_tree, trash / "removing")
            (trash / "files").rename(trash / "removing")
        await asyncio.to_thread(remove_tree, trash)
        # Remove the sandbox's home too. The conversation is stored beside it, and is kept.
        await asyncio.to_thread(remove_tree, self._sandbox(session) / "home")

    async def _forget(self, session: SessionRecord) -> None:
        """Remove everything of a session except its branch and its cost. The record goes last."""
        db, workspace = self._db, session.workspace
        await self._retention.drop_all_of(session)
        await self._empty_trash(session)
        for folder in (self._sandbox(session), self._own_path(session)):
            await asyncio.to_thread(remove_tree, folder)
        if workspace:
            repo = Path(workspace.repo_path)
            await pins.remove_and_free(repo, session.id, session.archived_at or 0)
        pruning.fold_usage(db, session.id, workspace.repo_path if workspace else "external")
        facts.put(db, REMOVED_EVENTS, facts.get(db, REMOVED_EVENTS, 0) + session.event_count)
        self._registry.remove(session)
        self._events.publish(SessionRemoved({"id": session.id}, session))
        await db.committed()
        log.info("Removed session %s (%s)", session.id, session.name)

    async def _sizes(self) -> dict[str, int]:
        home = self._home
        alike = zip(*(work.parts for work in home.work_folders), strict=True)
        parts = {folders[0].name: list(folders) for folders in alike} | {"runs": [home.runs]}
        databases = (home.database, home.search_index)
        parts["database"] = [path for db in databases for path in home.path.glob(f"{db.name}*")]
        parts["logs"] = [*home.path.glob("server.log*"), *home.path.glob("server.out*")]
        sizes = await disk_use.sizes_of([path for paths in parts.values() for path in paths])
        return {name: sum(sizes[path] for path in paths) for name, paths in parts.items()}
