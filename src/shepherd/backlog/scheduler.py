"""Starts the backlog's tasks as slots come free, and follows each to its end."""

import asyncio
import os
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import psutil

from shepherd.backlog.closing_questions import ClosingQuestions, final_answer
from shepherd.backlog.tasks import Backlog
from shepherd.cluster.monitor import ClusterMonitor
from shepherd.cluster.remote_runs import RemoteRuns
from shepherd.domain import events, responses
from shepherd.domain import tasks as rules
from shepherd.domain.errors import StorageFailed
from shepherd.domain.names import first_free
from shepherd.domain.placements import Needs
from shepherd.domain.session import SessionRecord
from shepherd.domain.tasks import Task
from shepherd.git import combining, git
from shepherd.hosts.environments import Environments
from shepherd.merge_queue.on_finish import OnFinish
from shepherd.sessions.archive import Archive
from shepherd.sessions.lifecycle import Origin, Sessions
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.schemas import NewSession
from shepherd.settings import Settings
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.periodic import Periodic
from shepherd.usage.budgets import Budgets
from shepherd.usage.plan_limits import PlanLimits
from shepherd.workspaces.repo_config import LOOSEST_FIRST
from shepherd.workspaces.repos import Repos

_RECHECK_S = 1  # Holds expire with time, and no event announces that.
_MEMORY_FOR_EACH_AGENT = 2 * 1024**3
_MAX_UNPLACED = 2  # Only Nomad knows whether there is room, so submit few jobs at a time.
_WAKING_EVENTS = (
    events.StatusChanged, events.MessageChanged, events.SessionUpdated, events.RequestClosed,
    events.QueueChanged, events.LandingChanged, events.HostsChanged,
)  # fmt: skip


class _Agent(NamedTuple):
    repo_path: str
    host: str
    waits: bool  # Whether the agent is waiting for a node.


@dataclass(eq=False)
class Scheduler:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _backlog: Backlog
    _sessions: Sessions
    _archive: Archive
    _repos: Repos
    _on_finish: OnFinish
    _cluster: ClusterMonitor
    _settings: Settings
    _runs: RemoteRuns
    _limits: PlanLimits
    _budgets: Budgets
    _closing_questions: ClosingQuestions
    _environments: Environments

    def __post_init__(self) -> None:
        backlog = self._backlog
        memory_allows = psutil.virtual_memory().total // _MEMORY_FOR_EACH_AGENT
        machine_allows = max(min(os.cpu_count() or 1, memory_allows), 1)
        self.max_agents = self._settings.max_agents or machine_allows
        self._busy = self._background.runner("backlog tasks")  # Tasks being started or completed.
        self._announced: responses.BacklogStatus | None = None
        self._resumed: set[str] = set()
        self._finished_at: dict[str, int] = {}  # Keeps a failing finish from being retried forever.
        self._background.add_loop(
            Periodic(
                "backlog",
                self._schedule,
                every_s=lambda: _RECHECK_S if self._announced and self._announced["hold"] else None,
                wake=backlog.wake,
                min_pause_s=0.02,
            )
        )
        for kind in _WAKING_EVENTS:
            self._events.on(kind, lambda _: backlog.wake.set() if backlog.tasks else None)
        self._events.on(events.ClusterFull, self._free_a_node)

    def status(self) -> responses.BacklogStatus:
        held = self._limits.holds()
        return {
            "paused": self._backlog.paused,
            "hold": " ".join(held.values()) or self._budgets.why_hold(),
            "heldProviders": held,
            "running": len(self._running()),
            "maxAgents": self.max_agents,
        }

    def _free_a_node(self, _: events.ClusterFull) -> None:
        """Make room on a full cluster by ending the longest-idle agent whose task is done."""
        remote = (s for s in self._registry.listed() if s.is_remote and s.on_host)
        if spare := list(filter(self._is_spare, remote)):
            oldest = min(spare, key=lambda session: session.state.status_at)
            why = "Its task is done, so it has made room. Resume it to go on."
            self._runs.end(oldest, why, on_purpose=True)

    async def _schedule(self) -> None:
        backlog = self._backlog
        for task in backlog.tasks.values():
            has_started = task.session_id and task.state in ("running", "failed")
            if has_started and task.id not in self._busy:
                self._follow(task, backlog.session_of(task))
        if backlog.changed:
            backlog.update_holds()
        if backlog.tasks and not backlog.paused and not self._budgets.why_hold():
            self._start_next_tasks()
        status, changed = self.status(), [task.response() for task in backlog.changed.values()]
        if changed or (backlog.tasks and status != self._announced):
            self._events.publish(events.BacklogChanged({"tasks": changed, "status": status}))
        self._announced, backlog.changed = status, {}

    def _start_next_tasks(self) -> None:
        backlog, running = self._backlog, self._running()
        own = cache(lambda repo: self._repos.own_config(Path(repo)))
        default_limit = self._settings.max_agents_per_repo

        def repo_limit(task: Task) -> int | None:
            return own(task.repo_path).max_agents or task.repo_limit or default_limit

        def provider_of(task: Task) -> str:
            chosen = task.session_fields.get("agent_provider") or own(task.repo_path).agent
            return chosen or task.agent_provider

        held = self._limits.holds()
        in_repos = Counter(agent.repo_path for agent in running)
        slots = self._free_slots(running)
        for task, host in rules.next_to_start(
            backlog.tasks, in_repos, slots, repo_limit, lambda task: provider_of(task) in held
        ):
            if task.id not in self._busy:
                task.agent_provider = provider_of(task)
                backlog.update(task, state="running", session_id=str(uuid.uuid4()), started_on=host)
                self._work_on(task, partial(self._start, task))

    def _is_spare(self, session: SessionRecord) -> bool:
        """Say whether an agent has done its task, and nothing waits for it."""
        task = self._backlog.task_of(session)
        if not task or task.state != "done" or session.state.status.reason != "finished":
            return False
        return not session.auto_pr and not self._has_more_to_do(session)

    def _running(self) -> list[_Agent]:
        """List the running tasks, and the working agents that the user started."""
        found, theirs = [], set()
        for task in (task for task in self._backlog.tasks.values() if task.state == "running"):
            session = self._backlog.session_of(task)
            if session and session.open_tasks and session.state.status.kind != "running":
                continue  # A lead that waits must leave its slot to its tasks.
            # A session with special requirements may wait while others would fit, so skip it.
            waits = not (session and (session.node or session.needs != Needs()))
            found.append(_Agent(task.repo_path, task.started_on, waits))
            theirs.add(task.session_id)
        for s in self._registry.sessions.values():
            is_working = s.on_host and s.state.status.kind == "running"
            if is_working and s.workspace and s.id not in theirs:
                found.append(_Agent(s.workspace.repo_path, s.host, waits=False))
        return found

    def _free_slots(self, running: list[_Agent]) -> dict[str, int]:
        remote = [agent for agent in running if agent.host != "local"]
        offered = _MAX_UNPLACED - sum(agent.waits for agent in remote)
        on_cluster = min(offered, self._settings.nomad_max_agents - len(remote))
        here = self.max_agents - (len(running) - len(remote))
        return {"local": here, "nomad": on_cluster if self._cluster.is_ready else 0}

    def _follow(self, task: Task, session: SessionRecord | None) -> None:
        backlog = self._backlog
        if session is None:
            if task.state == "running":  # The server crashed before it created the session.
                backlog.update(task, state="waiting", session_id=None)
            return
        if self._closing_questions.blocks(task, session):
            return
        state, reason = session.state, session.state.status.reason
        if reason == "lost" and not state.prompted and session.id not in self._resumed:
            self._resumed.add(session.id)  # The server crashed before the agent got its prompt.
            self._work_on(task, partial(self._sessions.resume, session))
        elif reason == "finished" and not self._has_more_to_do(session):
            if session.auto_land and (why := self._on_finish.why_not_landed(session)):
                if (task.state, task.note) != ("failed", why):
                    backlog.update(task, state="failed", note=why)
            elif self._finished_at.get(task.id) != state.phase_at:
                self._finished_at[task.id] = state.phase_at
                self._work_on(task, partial(self._finish, task, session))
        elif reason == "error" and task.lead_id and self._registry.queued_messages.get(session.id):
            pass  # Its lead has told it how to go on.
        elif reason in ("error", "exited", "lost", "archived"):
            if landed := self._landed_as(session):
                self._mark_done(task, session, landed, changed_nothing=False)
            elif task.state == "running" and not self._on_finish.is_busy_with(session):
                error = state.activity if reason == "error" else None
                why = error or session.note or state.activity or ""
                note = f"Its agent is {'/'.join(state.status)}. {why}".strip()
                backlog.update(task, state="failed", note=note)
        elif task.state == "failed" and state.status.kind == "running":  # The user resumed it.
            backlog.update(task, state="running", note=None)

    def _has_more_to_do(self, session: SessionRecord) -> bool:
        waiting = session.queue.left or self._registry.queued_messages.get(session.id)
        return bool(waiting or session.open_tasks) or self._on_finish.is_busy_with(session)

    def _landed_as(self, session: SessionRecord) -> str | None:
        """Return the base's commit that holds the session's last snapshot, if one does."""
        landed = session.workspace.landed if session.workspace else None
        is_all = landed and session.snapshot and landed.work == session.snapshot.commit
        return landed.commit if landed and is_all else None

    def _work_on(self, task: Task, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                with self._environments.for_git(task.environment):
                    await work()
            except StorageFailed:
                self._finished_at.pop(task.id, None)
                await asyncio.sleep(_RECHECK_S)
            except Exception as error:
                log_if_bug(error, f"run task {task.id}")
                if task.state == "running":
                    if self._backlog.session_of(task) is None:
                        task.session_id = None
                    self._backlog.update(task, state="failed", note=str(error))
            finally:
                self._backlog.wake.set()

        self._busy.start(task.id, guarded)

    async def _start(self, task: Task) -> None:
        await self._db.committed()
        # The transaction may have ended before this task began, so check for a rollback.
        if task.session_id is None or task.id not in self._backlog.tasks:
            raise StorageFailed("The start of the task could not be stored.")
        earlier = [self._backlog.tasks[key] for key in task.after]
        repo, base = Path(task.repo_path), f"refs/heads/{task.base_branch}"
        works = [await self._work_of(t) for t in earlier if t.repo_path == task.repo_path]
        works = [work for work in works if not await git.is_ancestor(repo, work, base)]
        existing = task.existing_work
        if (works or existing) and len(works) < len(earlier):  # The rest has landed on the base.
            works.append((await self._repos.base(task.repo_path, task.base_branch)).commit)
        works += [existing.commit] if existing else []
        start = await combining.merged(repo, works) if works else None
        fields = {
            "repo_path": task.repo_path,
            "base_branch": task.base_branch,
            **task.session_fields,
            "host": task.started_on,
        }
        if "name" in fields:
            fields["name"] = first_free(fields["name"], self._sessions.name_is_taken)
        new = NewSession(**fields, prompt=self._backlog.with_prompt(task)["prompt"])
        await self._inherit_sandbox(task, new, earlier)
        handover = rules.handover(earlier) + (rules.FROM_LEAD if task.lead_id else "")
        planned_id = task.session_id

        def use_id(session_id: str) -> None:
            if task.session_id == planned_id:  # Otherwise it was cancelled and retried meanwhile.
                self._backlog.update(task, session_id=session_id)

        origin = Origin(
            planned_id, task.id, start, task.environment, task.subfolder, handover, use_id
        )

        def note_origin(session: SessionRecord) -> None:
            session.lead_id = task.lead_id
            session.schedule_id, session.quiet = task.schedule_id, task.schedule_id is not None

        session = await self._sessions.create(new, origin, existing, note_origin)
        if task.state == "cancelled":
            await self._archive.archive(session)

    async def _inherit_sandbox(self, task: Task, new: NewSession, earlier: list[Task]) -> None:
        """Default to the strictest sandbox profile of the tasks that this one builds on.

        A sandboxed agent's work can contain hooks, which must not run with more access unless the
        user asks for that.
        """
        sessions = map(self._backlog.session_of, earlier)
        profiles = [s.sandbox_profile for s in sessions if s and s.sandboxed]
        if profiles and new.sandbox_profile is None:
            _, policy = await self._sessions.validate(new, task.environment, task.existing_work)
            own = policy.config.sandbox_profile or "trusted"
            new.sandbox_profile = max([own, *profiles], key=LOOSEST_FIRST.index)

    async def _work_of(self, task: Task) -> str:
        """Return a done task's work, with whatever its agent has added and finished since."""
        if session := self._backlog.session_of(task):
            state = session.state
            if state.status.reason == "finished" and state.phase_at > task.updated_at:
                await self._finish(task, session)
            if task.final_answer is None:  # Earlier versions did not store it.
                self._backlog.update(task, final_answer=final_answer(self._db, session))
        assert task.work is not None
        return (session and self._landed_as(session)) or task.work

    def _mark_done(
        self, task: Task, session: SessionRecord, work: str, *, changed_nothing: bool
    ) -> None:
        self._finished_at.pop(task.id, None)  # Its lead may give it more to do.
        nothing = f"Its agent changed nothing. {session.note or ''}".strip()
        self._backlog.update(
            task,
            state="done",
            work=work,
            final_answer=final_answer(self._db, session),
            changed_nothing=changed_nothing,
            note=nothing if changed_nothing else None,
        )

    async def _finish(self, task: Task, session: SessionRecord) -> None:
        await self._sessions.snapshot(session)
        repo, snapshot, workspace = Path(task.repo_path), session.snapshot, session.own_workspace
        assert snapshot is not None
        work = await combining.as_commit(repo, snapshot, task.title)
        start = workspace.changes or workspace.base_commit
        changed_nothing = snapshot.tree == await git.tree_of(repo, start)
        await git.git(repo, "update-ref", task.work_ref, work)
        if task.session_id == session.id and task.state != "cancelled":
            self._mark_done(task, session, work, changed_nothing=changed_nothing)
            await self._db.committed()
            if self._settings.backlog_archives_done and not session.auto_pr:
                await self._archive.archive(session)
