"""Deletes the branches of archived sessions, unless they hold work or anyone still uses them."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from shepherd.backlog.tasks import Backlog
from shepherd.domain.branch_responses import BranchCleanup, SessionBranch
from shepherd.domain.errors import ToolFailed
from shepherd.domain.events import LandingChanged, SessionArchived, SessionRestored
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.git import branches, git, merging, snapshots
from shepherd.merge_queue.landings import Landings
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work
from shepherd.settings import Settings
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background

log = logging.getLogger(__name__)


@dataclass(eq=False)
class BranchCleaner:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _work: Work
    _landings: Landings
    _backlog: Backlog
    _settings: Settings

    def __post_init__(self) -> None:
        self._runner = self._background.runner("branches")
        self._events.on(SessionRestored, self._session_restored)
        if self._settings.archive_deletes_branch:
            self._events.on(SessionArchived, lambda event: self._delete_soon(event.session.id))
            self._events.on(LandingChanged, self._landing_changed)

    async def preview(self) -> BranchCleanup:
        return await self._go_through(list(self._registry.sessions), delete=False)

    async def delete(self, session_ids: Collection[str]) -> BranchCleanup:
        """Delete these sessions' branches, each only if a preview would still list it."""
        return await self._go_through(dict.fromkeys(session_ids), delete=True)

    async def _go_through(self, session_ids: Collection[str], *, delete: bool) -> BranchCleanup:
        result: BranchCleanup = {"remove": [], "keep": []}
        for session_id in session_ids:
            session = self._registry.sessions.get(session_id)
            if not (session and session.workspace and session.archived_at):
                continue
            repo, branch = Path(session.workspace.repo_path), session.workspace.branch
            async with self._registry.lifecycle[session_id]:
                if not session.archived_at or git.is_gone(repo):
                    continue
                if (tip := await git.commit_of(repo, f"refs/heads/{branch}")) is None:
                    continue
                try:
                    why_keep = self._why_needed(session) or await self._why_keep(session, tip)
                    if delete and not why_keep:
                        await _delete(repo, branch, tip)
                except ToolFailed as error:
                    why_keep = str(error)
            item: SessionBranch = {
                "sessionId": session_id,
                "repoPath": str(repo),
                "branch": branch,
                "commit": tip,
                "reason": why_keep or f"{session.name} is archived, and any work has landed.",
            }
            (result["keep"] if why_keep else result["remove"]).append(item)
        return result

    def _why_needed(self, session: SessionRecord) -> str | None:
        own = session.own_workspace
        if session.pull_request and session.pull_request["state"] == "open":
            return f"The pull request of {session.name} is open."
        if (landing := self._landings.latest(session)) and landing.is_active:
            return f"A landing of {session.name} is under way."
        if any(place.path and not place.handed_back for place in session.placements):
            return f"A node has not handed back the work of {session.name}."
        for other in self._registry.sessions.values():
            theirs = other.workspace
            if other is session or theirs is None or theirs.repo_path != own.repo_path:
                continue
            if theirs.base_branch == own.branch:
                return f"It is the base branch of {other.name}."
            if theirs.branch == own.branch and not other.archived_at:
                return f"It is now the branch of {other.name}."
        for task in self._backlog.tasks.values():
            is_base = (task.repo_path, task.base_branch) == (own.repo_path, own.branch)
            if is_base and task.state not in ("done", "cancelled"):
                return f'It is the base branch of the task "{task.title}".'
        return None

    async def _why_keep(self, session: SessionRecord, tip: str) -> str | None:
        workspace, snapshot, name = session.own_workspace, session.snapshot, session.name
        repo, ref = Path(workspace.repo_path), f"refs/heads/{workspace.branch}"
        if checkout := await git.git(repo, "for-each-ref", "--format=%(worktreepath)", ref):
            return f"It is checked out in {git.shown(checkout)}."
        if await branches.obstacle(repo, workspace.branch, tip, tip):
            return "You are rebasing or bisecting it."
        if snapshot is None or snapshot.stale:
            return f"The last snapshot of {name} failed, so the branch may hold newer work."
        if session.other_branch:
            return f"{name} ended on another branch, so this one may hold other work."
        if tip != (workspace.branch_at or snapshot.head):
            return f"It has been moved from where {name} left it."
        if await merging.base_tip(workspace) is None:
            return f"Its base branch, {workspace.base_branch}, is gone."
        is_landed = await self._landings.is_landed(session)
        if not is_landed or await self._has_hidden_work(session, snapshot, tip):
            return f"{name} has work that {workspace.base_branch} lacks."
        return None

    async def _has_hidden_work(self, session: SessionRecord, snapshot: Snapshot, tip: str) -> bool:
        """Say whether the branch has unlanded commits that uncommitted changes have undone."""
        workspace, pull = session.own_workspace, session.pull_request
        repo = Path(workspace.repo_path)
        if await git.tree_of(repo, tip) == snapshot.tree:
            return False
        merged = pull["head"] if pull and pull["state"] == "merged" else None
        landed = workspace.landed.work if workspace.landed else None
        for shipped in filter(None, (merged, landed)):
            if await git.is_ancestor(repo, tip, shipped):
                return False
        return await self._work.adds_something(session, snapshots.of_commit(tip))

    def _landing_changed(self, event: LandingChanged) -> None:
        if event.data["state"] == "landed":  # The session may have been archived meanwhile.
            self._delete_soon(event.data["sessionId"])

    def _delete_soon(self, session_id: str) -> None:
        self._runner.start_or_repeat(session_id, lambda: self.delete([session_id]))

    def _session_restored(self, event: SessionRestored) -> None:
        """Bring back a clone's branch. A worktree's comes back with the worktree."""
        workspace = event.session.own_workspace
        if at := workspace.branch_at:
            create = ("update-ref", f"refs/heads/{workspace.branch}", at, "")  # Unless it exists.
            repo = Path(workspace.repo_path)
            self._runner.start((event.session.id, at), lambda: git.attempt(repo, *create))


async def _delete(repo: Path, branch: str, tip: str) -> None:
    """Unlike `git branch -D`, this fails if the branch has moved from ``tip`` meanwhile."""
    await git.git(repo, "update-ref", "--no-deref", "-d", f"refs/heads/{branch}", tip)
    await git.attempt(repo, "config", "--local", "--remove-section", f"branch.{branch}")
    log.info("Deleted the branch %s in %s, which was at %s", branch, repo, tip)
