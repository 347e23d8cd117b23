"""Keeps each repo's warm workspaces, which are modelled on the latest session started there."""

import logging
import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.state import AgentState
from shepherd.domain.text import listing, well_formed
from shepherd.domain.workspace_responses import WarmWorkspace
from shepherd.git import git
from shepherd.hosts.environments import Environments
from shepherd.sessions import ports
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import facts
from shepherd.store.database import Database
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic
from shepherd.warm_workspaces import rules
from shepherd.warm_workspaces.folders import WarmFolders, changed_inputs, included_versions
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Base, Repos
from shepherd.workspaces.schemas import RepoConfig

log = logging.getLogger(__name__)

_FACT = "warm_workspaces"
_CHECK_EVERY_S = 5


class _Entry(msgspec.Struct):
    record: SessionRecord  # The session that takes the workspace also takes this id and port.
    fingerprint: str
    included: dict[str, int]
    state: Literal["preparing", "ready", "failed", "removing"] = "preparing"
    note: str | None = None


@dataclass(eq=False)
class WarmPool:
    _db: Database
    _background: Background
    _registry: SessionRegistry
    _repos: Repos
    _workspaces: Workspaces
    _environments: Environments
    _folders: WarmFolders

    def __post_init__(self) -> None:
        self._entries = msgspec.convert(facts.get(self._db, _FACT, {}), dict[str, _Entry])
        self._claimed: dict[str, _Entry] = {}
        self._models = {e.record.own_workspace.repo_path: e.record for e in self._entries.values()}
        self._runner = self._background.runner("warm workspace")
        self._background.add_loop(Periodic("warm workspaces", self._check_all, _CHECK_EVERY_S))

    def records(self) -> list[SessionRecord]:
        return [entry.record for entry in self._entries.values()]

    def claim(self, session: SessionRecord) -> bool:
        """Give a session that is not stored yet the id, path and ports of a warm workspace."""
        wanted = self._fingerprint(session)
        for entry in self._entries.values():
            record = entry.record
            if (entry.state, entry.fingerprint) == ("ready", wanted) and self._is_usable(record):
                session.id, session.port = record.id, record.port
                session.state.request_prefix = record.id[:8]
                session.own_workspace.path = record.own_workspace.path
                self._claimed[record.id] = self._entries.pop(record.id)
                self._save()  # This shares a commit with the new session.
                return True
        return False

    async def take(self, session: SessionRecord) -> bool:
        """Finish a claim. If that fails, clear the path for a cold start and return False."""
        entry = self._claimed.pop(session.id)
        try:
            if entry.included != await included_versions(Path(session.own_workspace.repo_path)):
                raise WrongState("A file of `.worktreeinclude` has changed.")
            await self._folders.hand_over(entry.record, session)
        except (ShepherdError, OSError) as error:
            log.warning("%s starts without its warm workspace. %s", session.name, error)
            await self._folders.remove(entry.record)
            await self._workspaces.discard(session)
            return False
        return True

    def refill(self, session: SessionRecord) -> None:
        """Prepare workspaces for more sessions like this one, whose `setup` the user allows."""
        repo = session.own_workspace.repo_path
        # This is a copy, because the session's allowlist can grow while it runs.
        self._models[repo] = msgspec.structs.replace(
            session, allowed_hosts=[*session.allowed_hosts]
        )
        self._runner.start_or_repeat(repo, partial(self._reconcile, repo))

    async def listed(self) -> list[WarmWorkspace]:
        return [await self._describe(entry) for entry in list(self._entries.values())]

    async def _describe(self, entry: _Entry) -> WarmWorkspace:
        warm, note = entry.record.own_workspace, entry.note
        if entry.state == "ready" and not git.is_gone(repo := Path(warm.repo_path)):
            tip = await git.commit_of(repo, f"refs/heads/{warm.base_branch}")
            if tip and tip != warm.base_commit:
                again = "need not run again"
                if inputs := await changed_inputs(entry.record, tip):
                    again = f"will run again for {well_formed(listing(inputs))}"
                note = f"{warm.base_branch} has moved, and `setup` {again}."
        return {
            "repoPath": warm.repo_path,
            "baseBranch": warm.base_branch,
            "commit": warm.base_commit,
            "path": warm.path,
            "sandboxProfile": entry.record.sandbox_profile,
            "state": entry.state,
            "note": note,
        }

    async def _check_all(self) -> None:
        for repo in {record.own_workspace.repo_path for record in self.records()}:
            self._runner.start(repo, partial(self._reconcile, repo))

    async def _reconcile(self, repo: str) -> None:
        """Remove and add one workspace at a time, until the repo has those that it should."""
        while True:
            model = self._models[repo]
            base, count = await self._target(model)
            included = await included_versions(Path(repo)) if count else {}
            own = [e for e in self._entries.values() if e.record.own_workspace.repo_path == repo]
            wanted, commit = (self._fingerprint(model), included), base and base.commit
            kept = [
                entry
                for entry in own
                if (entry.fingerprint, entry.included) == wanted and self._is_kept(entry, commit)
            ][:count]
            if extra := next((entry for entry in own if entry not in kept), None):
                extra.state = "removing"
                self._save()
                await self._db.committed()
                await self._folders.remove(extra.record)
                del self._entries[extra.record.id]
                self._save()
            elif base and len(kept) < count and all(entry.state == "ready" for entry in kept):
                await self._add(model, base, included)
            else:
                return

    async def _target(self, model: SessionRecord) -> tuple[Base | None, int]:
        """Return the current base, and how many workspaces like the model to keep on it."""
        workspace = model.own_workspace
        try:
            base = await self._repos.base(workspace.repo_path, workspace.base_branch)
            choices = RepoConfig(sandbox_profile=model.sandbox_profile)
            config, asks = await self._repos.policy(base, choices)
        except ShepherdError:  # The repo or the branch has gone, or its file is not valid.
            return None, 0
        setup = config.setup or (asks and asks.setup)
        is_current = setup and setup == (model.setup or model.done_setup)
        return base, (config.warm_workspaces or 0) if is_current else 0

    async def _add(self, model: SessionRecord, base: Base, included: dict[str, int]) -> None:
        record = SessionRecord(
            id=str(uuid.uuid4()),
            name=base.repo.name,
            state=AgentState(request_prefix=""),
            created_at=0,
            updated_at=0,
            sandbox_profile=model.sandbox_profile,
            allowed_hosts=list(model.allowed_hosts),
            environment=model.environment,
            setup=model.setup or model.done_setup,
        )
        record.workspace = Workspace(
            repo_path=model.own_workspace.repo_path,
            base_branch=base.branch,
            base_commit=base.commit,
            branch=base.branch,
            path=self._workspaces.path_for(record),
        )
        ports.reserve(record, [*self._registry.sessions.values(), *self.records()])
        record.begin_run()  # It is stored as begun, so that `teardown` also runs after a crash.
        entry = self._entries[record.id] = _Entry(record, self._fingerprint(record), included)
        self._save()
        await self._db.committed()
        try:
            await self._folders.prepare(record)
        except (ShepherdError, OSError) as error:
            entry.state, entry.note = "failed", well_formed(str(error))
        else:
            entry.state = "ready"
        self._save()

    def _is_kept(self, entry: _Entry, commit: str | None) -> bool:
        """A failure is kept until the base moves, so that it is shown and not repeated."""
        if entry.state == "failed":
            return entry.record.own_workspace.base_commit == commit
        return entry.state == "ready" and self._is_usable(entry.record)

    def _is_usable(self, record: SessionRecord) -> bool:
        return Path(record.own_workspace.path).is_dir() and not any(
            other.id[:8] == record.id[:8]
            or (record.port and other.port == record.port and not other.archived_at)
            for other in self._registry.sessions.values()
        )

    def _fingerprint(self, session: SessionRecord) -> str:
        return rules.fingerprint(session, self._environments.of(session))

    def _save(self) -> None:
        facts.put(self._db, _FACT, self._entries)
