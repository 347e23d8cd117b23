"""Keeps each repo's warm workspaces, which are modelled on the latest sessions started there."""

import logging
import uuid
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.state import AgentState
from shepherd.domain.text import listing, well_formed
from shepherd.domain.workspace_responses import WarmWorkspace
from shepherd.git import git
from shepherd.hosts.environments import Environments
from shepherd.providers import registry as providers
from shepherd.sessions import ports
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import facts
from shepherd.store.database import Database
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic
from shepherd.warm_workspaces import checking_out, demand, rules
from shepherd.warm_workspaces.folders import WarmFolders, included_versions
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Base, Repos

log = logging.getLogger(__name__)

FACT = "warm_workspaces"
_CHECK_EVERY_S = 5


class _Entry(msgspec.Struct):
    record: SessionRecord  # The session that takes the workspace also takes this id and port.
    fingerprint: str
    included: dict[str, int]
    state: Literal["preparing", "ready", "failed", "removing"] = "preparing"
    note: str | None = None


class _Target(NamedTuple):
    model: SessionRecord
    fingerprint: str
    base: Base
    size: int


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
        self._entries = msgspec.convert(facts.get(self._db, FACT, {}), dict[str, _Entry])
        self._claimed: dict[str, _Entry] = {}
        self._models: defaultdict[str, list[SessionRecord]] = defaultdict(list)
        for record in self.records():
            self._models[record.own_workspace.repo_path].append(record)
        self._registry.warm_records = self.records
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
        model = msgspec.structs.replace(session, allowed_hosts=[*session.allowed_hosts])
        if model.setup or model.done_setup:
            self._models[repo].append(model)
        self._runner.start_or_repeat(repo, partial(self._reconcile, repo))

    async def listed(self) -> list[WarmWorkspace]:
        return [await self._describe(entry) for entry in list(self._entries.values())]

    async def _describe(self, entry: _Entry) -> WarmWorkspace:
        warm, note = entry.record.own_workspace, entry.note
        if entry.state == "ready" and not git.is_gone(repo := Path(warm.repo_path)):
            tip = await git.commit_of(repo, f"refs/heads/{warm.base_branch}")
            if tip and tip != warm.base_commit:
                again = "need not run again"
                if inputs := await checking_out.changed_inputs(warm, entry.record.setup, tip):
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
            targets = await self._targets(repo)
            included = await included_versions(Path(repo)) if targets else {}
            own = [e for e in self._entries.values() if e.record.own_workspace.repo_path == repo]
            kept: list[_Entry] = []
            short: list[tuple[int, _Target]] = []
            for target in targets:
                alike = [
                    entry
                    for entry in own
                    if (entry.fingerprint, entry.included) == (target.fingerprint, included)
                    and self._is_kept(entry, target.base.commit)
                ][: target.size]
                kept += alike
                if len(alike) < target.size and all(entry.state == "ready" for entry in alike):
                    short.append((len(alike), target))
            if extra := next((entry for entry in own if entry not in kept), None):
                await self._remove(extra)
            elif short:
                _, target = min(short, key=lambda each: each[0])
                await self._add(target.model, target.base, included)
            else:
                return

    async def _targets(self, repo: str) -> list[_Target]:
        """List the kinds of workspace to keep, with the most recently used first."""
        targets = []
        for model in self._latest_models(repo):
            branch, setup = model.own_workspace.base_branch, model.setup or model.done_setup
            found = await demand.current(self._repos, repo, branch, model.sandbox_profile, setup)
            if found:
                targets.append(_Target(model, self._fingerprint(model), *found))
            else:
                self._models[repo] = [other for other in self._models[repo] if other is not model]
        return targets

    def _latest_models(self, repo: str) -> list[SessionRecord]:
        self._models[repo] = rules.latest_kinds(self._models[repo], self._fingerprint, now_ms())
        return list(self._models[repo])

    async def _remove(self, entry: _Entry) -> None:
        entry.state = "removing"
        self._save()
        await self._db.committed()
        await self._folders.remove(entry.record)
        del self._entries[entry.record.id]
        self._save()

    async def _add(self, model: SessionRecord, base: Base, included: dict[str, int]) -> None:
        record = SessionRecord(
            id=str(uuid.uuid4()),
            name=base.repo.name,
            state=AgentState(request_prefix=""),
            created_at=model.created_at,  # After a restart, the record stands in for its model.
            updated_at=0,
            sandbox_profile=model.sandbox_profile,
            # A sandbox starts only with its provider's key.
            agent_provider=model.agent_provider if model.sandboxed else providers.DEFAULT,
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
        ports.reserve(record, self._registry.port_holders())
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
        facts.put(self._db, FACT, self._entries)
