"""Adds, edits, cancels and retries the backlog's tasks. `scheduler` starts them."""

import asyncio
import itertools
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from shepherd.backlog.schemas import NewChecklist, NewTask, TaskChange
from shepherd.domain import checklist, responses
from shepherd.domain import observations as seen
from shepherd.domain import tasks as rules
from shepherd.domain.errors import BadInput, NotFound, WrongState
from shepherd.domain.existing_work import ExistingWork
from shepherd.domain.list_layout import Item
from shepherd.domain.names import checked_name
from shepherd.domain.session import SessionRecord
from shepherd.domain.tasks import Task
from shepherd.domain.text import one_line
from shepherd.git import git
from shepherd.hosts.environments import Environments
from shepherd.merge_queue.landings import Landings
from shepherd.providers import registry as providers
from shepherd.sessions import idempotency
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.token_guard import TokenGuard
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.schemas import NewSession
from shepherd.store import facts, tasks
from shepherd.store.database import Database
from shepherd.system.clock import now_ms

MAX_OPEN_TASKS = 20_000
_TITLE_CHARS = 80
_OnAdded = Callable[[Task], None]
_OWN_FIELDS = {"repo_path", "prompt", "base_branch", "external", "env"}
_OWN_FIELDS |= {"with_changes", "from_branch", "from_pr", "conversation_id"}
_SESSION_FIELDS = set(NewSession.model_fields) - _OWN_FIELDS  # Passed on to the task's session.


@dataclass(eq=False)
class Backlog:
    _db: Database
    _registry: SessionRegistry
    _sessions: Sessions
    _archive: Archive
    _landings: Landings
    _tokens: TokenGuard
    _environments: Environments

    def __post_init__(self) -> None:
        self.changed: dict[str, Task] = {}  # Tasks changed since the scheduler's last pass.
        self.wake = asyncio.Event()
        self.tasks: dict[str, Task] = {}
        self._load()
        self._db.after_rollback.append(self._load)

    def get(self, task_id: str) -> Task:
        if task := self.tasks.get(task_id):
            return task
        raise NotFound("task not found", "List the tasks with `shepherd backlog`.")

    def session_of(self, task: Task) -> SessionRecord | None:
        return self._registry.sessions.get(task.session_id or "")

    def task_of(self, session: SessionRecord) -> Task | None:
        """Return the session's task, unless that has been retried in another session."""
        task = self.tasks.get(session.task_id or "")
        return task if task and task.session_id == session.id else None

    def with_prompt(self, task: Task) -> responses.WholeTask:
        prompt = tasks.prompt_of(self._db, task.id)
        return {**task.response(), "prompt": prompt, "finalAnswer": task.final_answer}

    async def add(
        self,
        new: NewTask,
        existing: ExistingWork | None = None,
        in_same_commit: _OnAdded | None = None,
        *,
        environment: str | None = None,
    ) -> Task:
        """``environment`` is the key of variables that are saved already, in place of `env`."""
        items = [Item.of(new.prompt or "")]
        return (await self._add_all(new, items, existing, in_same_commit, environment))[0]

    async def add_checklist(
        self, new: NewChecklist, existing: ExistingWork | None
    ) -> responses.AddedTasks:
        items, skipped = checklist.parse_tasks(new.text)
        if new.in_order:
            open_numbers = [n for n, item in enumerate(items, 1) if not item.done and item.prompt]
            for earlier, later in itertools.pairwise(open_numbers):
                items[later - 1].after.append(earlier)
        added = await self._add_all(new, items, existing)
        return {"tasks": [task.response() for task in added], "skipped": skipped}

    async def change(self, task: Task, change: TaskChange) -> None:
        if task.state == "running":
            raise WrongState("That task is running, so it cannot change. Add another.")
        fields = change.model_dump(include={"priority", "after", "paused"}, exclude_none=True)
        if change.before is not None:
            if change.before not in self.tasks:
                raise BadInput(f"There is no task `{change.before}`. See `shepherd backlog`.")
            fields |= self._place_before(self.tasks[change.before])
        if change.prompt is not None:
            fields["title"] = self.title(change.prompt, task.session_fields.get("name"))
        rules.check_dependencies(self.tasks, [replace(task, **fields)])
        if change.prompt is not None:
            tasks.set_prompt(self._db, task.id, change.prompt)
        self.update(task, **fields)
        self.update_holds()
        await self._db.committed()

    async def cancel(self, task: Task) -> None:
        """Cancel a task. If it is running, archive its session, which keeps the work."""
        if task.state == "done":
            raise WrongState("That task is done, so there is nothing to cancel.")
        session = self.session_of(task)
        was_running = task.state == "running"
        self.update(task, state="cancelled", note=None)
        await self._detach_session(session, "Its task was cancelled.")
        if session and was_running and not session.preparing:
            await self._archive.archive(session)

    async def retry(self, task: Task) -> None:
        """Queue the task again, to run in a new session. The old session is kept."""
        if task.state not in ("done", "failed", "cancelled"):
            raise WrongState(
                f"That task is {task.state}. Only a done, failed or cancelled one is retried."
            )
        session = self.session_of(task)
        self.update(
            task,
            state="waiting",
            note=None,
            session_id=None,
            final_answer=None,
            changed_nothing=False,
            asked_at=None,
        )
        await self._detach_session(session, "Its task was retried in a new session.")

    async def set_paused(self, *, paused: bool) -> None:
        self.paused = paused
        facts.put(self._db, "backlog paused", paused)
        self.wake.set()
        await self._db.committed()

    def insert(self, task: Task, prompt: str) -> None:
        """Add a task as it is. If its session cannot start, it fails then."""
        self.tasks[task.id] = self.changed[task.id] = task
        tasks.insert(self._db, task, prompt)
        self.wake.set()

    def update(self, task: Task, **fields: object) -> None:
        for name, value in fields.items():
            setattr(task, name, value)
        task.updated_at = now_ms()
        tasks.update(self._db, task)
        self.changed[task.id] = task
        self.wake.set()

    def update_holds(self) -> None:
        reasons = rules.holds(self.tasks)
        for task in self.tasks.values():
            if task.unstarted and task.note != (reason := reasons.get(task.id)):
                self.update(task, state="held" if reason else "waiting", note=reason)

    async def _detach_session(self, session: SessionRecord | None, why: str) -> None:
        """Withdraw the questions about a task's former session, and turn off its automation."""
        self.update_holds()
        if session and not session.preparing:
            registry, now = self._registry, now_ms()
            landing = self._landings.latest(session) if session.auto_land else None
            session.auto_land = session.auto_pr = session.keep_going = False
            session.note = session.note if session.archived_at else why
            for request in session.state.side_requests:
                withdrawn = seen.Answered(at=now, request_id=request.id, withdrawn=True)
                registry.observe(session, withdrawn)
            if session.state.phase == "error":  # The agent is at its prompt, and needs nobody.
                registry.observe(session, seen.PhaseSeen(at=now, phase="ready"))
            registry.announce(session)
            if landing:
                with suppress(WrongState):  # The landing has already ended.
                    await self._landings.cancel(landing)
        await self._db.committed()

    async def _add_all(
        self,
        new: NewTask,
        items: list[Item],
        existing: ExistingWork | None,
        in_same_commit: _OnAdded | None = None,
        environment: str | None = None,
    ) -> list[Task]:
        """Add a task for each unticked item. Either all of them are added or none is."""
        wanted = {n: item for n, item in enumerate(items, 1) if not item.done and item.prompt}
        if not wanted:
            raise BadInput(
                "There is nothing to do: give a prompt, or a list with an unticked item."
            )
        if new.external or (new.name and len(wanted) > 1):
            raise BadInput("A task cannot be `external`, and several cannot share one `name`.")
        if sum(task.unstarted for task in self.tasks.values()) + len(wanted) > MAX_OPEN_TASKS:
            raise BadInput(f"At most {MAX_OPEN_TASKS} tasks may wait. Add these later.")
        environment, checked = environment or self._environments.save(new.env), new.model_copy()
        checked.prompt = ""
        base, policy = await self._sessions.validate(checked, environment, existing, for_task=True)
        fields = new.model_dump(include=_SESSION_FIELDS, exclude_none=True)
        provider = policy.config.agent or providers.DEFAULT
        only_local = not self._sessions.can_run_on_nodes(provider)
        ids, now = {number: str(uuid.uuid4()) for number in wanted}, now_ms()
        end = max((task.position for task in self.tasks.values()), default=0)
        added = [
            Task(
                id=ids[number],
                title=self.title(item.prompt, new.name),
                repo_path=str(base.repo),
                base_branch=base.branch,
                session_fields=fields,
                position=end + number,
                created_at=now,
                updated_at=now,
                after=list(dict.fromkeys([*new.after, *(ids[n] for n in item.after if n in ids)])),
                priority=new.priority,
                environment=environment,
                subfolder=base.subfolder,
                # An item that waits for another gets it as part of that one's work.
                existing_work=None if ids.keys() & item.after else existing,
                agent_provider=provider,
                only_local=only_local,
                repo_limit=policy.config.max_agents,
            )
            for number, item in wanted.items()
        ]
        rules.check_dependencies(self.tasks, added)
        if existing:
            start = existing.changes or existing.commit
            pins = (
                f"update refs/shepherd/task-starts/{task.id} {start}"
                for task in added
                if task.existing_work
            )
            await git.git(base.repo, "update-ref", "--stdin", stdin=git.join_lines(pins))
        for task, item in zip(added, wanted.values(), strict=True):
            self.insert(task, item.prompt)
            if in_same_commit:
                in_same_commit(task)
        idempotency.note_created(*(task.id for task in added))
        self.update_holds()
        await self._db.committed()
        return added

    def title(self, prompt: str, name: str | None) -> str:
        """Raises BadInput for a prompt or name that a task cannot have."""
        if not prompt.strip():
            raise BadInput("A task needs a `prompt`.")
        self._tokens.check(prompt)
        return checked_name(name) if name else one_line(prompt.strip().split("\n")[0], _TITLE_CHARS)

    def _place_before(self, other: Task) -> dict[str, float]:
        earlier = (task.position for task in self.tasks.values() if task.position < other.position)
        position = (max(earlier, default=other.position - 2) + other.position) / 2
        return {"priority": other.priority, "position": position}

    def _load(self) -> None:
        known, self.tasks = self.tasks, {}
        for stored in tasks.load_all(self._db):
            # Update in place, because the scheduler holds references to these tasks.
            task = self.tasks[stored.id] = known.get(stored.id, stored)
            for field, value in asdict(stored).items():
                setattr(task, field, value)
        self.paused = bool(facts.get(self._db, "backlog paused", False))
        self.changed = {}
