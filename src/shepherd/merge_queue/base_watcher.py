"""Notices when a base branch moves, which can undo a landing or make a question obsolete."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.events import LandingChanged
from shepherd.git.branch_tips import BranchWatch
from shepherd.merge_queue.landings import Landings
from shepherd.merge_queue.undone_landings import Branch
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Questions, open_questions
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic

_EVERY_S = 1


@dataclass(eq=False)
class BaseWatcher:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _landings: Landings
    _questions: Questions

    def __post_init__(self) -> None:
        self._watches: dict[Branch, BranchWatch] = {}
        self._events.on(LandingChanged, self._landing_changed)
        self._db.after_rollback.append(self._watches.clear)
        self._background.add_loop(Periodic("base branches", self._check_all, _EVERY_S))

    async def _check_all(self) -> None:
        for base, asking in self._bases().items():
            # If git cannot read the repo, it is checked again when the branch next moves.
            with suppress(ToolFailed):
                await self._check_branch(base, asking)

    def _bases(self) -> dict[Branch, list[str]]:
        """Map each branch to watch to the ids of its sessions that have an open question."""
        bases: defaultdict[Branch, list[str]] = defaultdict(list)
        for landing in self._landings.all.values():
            if landing.has_landed_once:
                bases.setdefault((landing.repo_path, landing.base_branch), [])
        for session in self._registry.sessions.values():
            if (workspace := session.workspace) and open_questions(session):
                bases[workspace.repo_path, workspace.base_branch].append(session.id)
        return bases

    async def _check_branch(self, base: Branch, asking: list[str]) -> None:
        repo = Path(base[0])
        watch = self._watches.setdefault(base, BranchWatch(repo, base[1]))
        if repo.is_dir() and await watch.may_have_moved():
            await self._landings.undone.check(base)
            for session_id in asking:
                self._questions.recheck(session_id)

    def _landing_changed(self, event: LandingChanged) -> None:
        data = event.data
        if data["state"] == "landed":  # The user may have undone it before it was recorded.
            self._watches.pop((data["repoPath"], data["baseBranch"]), None)
