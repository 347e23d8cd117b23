"""Keeps the schedules, and adds a task to the backlog when one is due."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from shepherd.backlog.schemas import NewTask
from shepherd.backlog.tasks import Backlog
from shepherd.domain import events, notices
from shepherd.domain import schedule_responses as responses
from shepherd.domain.errors import BadInput, NotFound, StorageFailed, WrongState
from shepherd.domain.responses import Json
from shepherd.domain.schedules import Schedule
from shepherd.domain.tasks import Task
from shepherd.git import git
from shepherd.hosts.environments import Environments
from shepherd.notifications.notifier import Notifications
from shepherd.schedules import times
from shepherd.schedules.schemas import NewSchedule, ScheduleChange
from shepherd.sessions import idempotency
from shepherd.sessions.lifecycle import Sessions
from shepherd.store import schedules as stored
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

MAX_SCHEDULES = 500
# Timers stand still while a laptop is suspended, so the loop never trusts one for longer.
_LONGEST_PAUSE_S = 30
_TIMING = {"cron", "time_zone", "paused"}
_NOT_OPTIONS = {*_TIMING, "prompt", "repo_path", "base_branch", "env"}


@dataclass(eq=False)
class Schedules:
    _db: Database
    _events: EventBus
    _background: Background
    _backlog: Backlog
    _sessions: Sessions
    _environments: Environments
    _notifications: Notifications

    def __post_init__(self) -> None:
        self.all: dict[str, Schedule] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._starting = self._background.runner("schedule runs")
        self._loop = self._background.add_loop(
            Periodic("schedules", self._start_due, self._pause_s)
        )
        self._load()
        self._db.after_rollback.append(self._load)
        self._events.on_before_commit(events.BacklogChanged, self._follow_tasks)

    def get(self, schedule_id: str) -> Schedule:
        if schedule := self.all.get(schedule_id):
            return schedule
        raise NotFound("schedule not found", "List the schedules with `shepherd schedule`.")

    def response(self, schedule: Schedule) -> responses.Schedule:
        return {
            "id": schedule.id,
            "title": schedule.title,
            "prompt": schedule.prompt,
            "repoPath": schedule.repo_path,
            "subfolder": schedule.subfolder or None,
            "baseBranch": schedule.base_branch,
            "options": schedule.options,
            "cron": schedule.cron,
            "timeZone": schedule.time_zone,
            "when": times.in_words(schedule.cron),
            "paused": schedule.paused,
            "nextRunAt": schedule.next_run_at,
            "lastRun": self._last_run(schedule),
            "skippedRuns": schedule.skipped_runs,
            "lastSkippedAt": schedule.last_skipped_at,
            "createdAt": schedule.created_at,
            "updatedAt": schedule.updated_at,
        }

    async def add(self, new: NewSchedule) -> Schedule:
        if len(self.all) >= MAX_SCHEDULES:
            raise BadInput(f"There can be at most {MAX_SCHEDULES} schedules. Delete one first.")
        times.next_run(new.cron, new.time_zone, now_ms())
        schedule = Schedule(
            id=str(uuid.uuid4()),
            **await self._checked(new, self._environments.save(new.env)),
            **new.model_dump(include=_TIMING),
            created_at=now_ms(),
            updated_at=now_ms(),
        )
        self._require_free_name(schedule)
        self._save(schedule := _planned(schedule))
        idempotency.note_created(schedule.id)
        await self._db.committed()
        return schedule

    async def change(self, schedule_id: str, change: ScheduleChange) -> Schedule:
        """Earlier tasks stay as they are. A change of timing works even if the repo has gone."""
        async with self._locked(schedule_id) as old:
            timing = change.model_dump(include=_TIMING, exclude_none=True)
            schedule = replace(old, **timing, updated_at=now_ms())
            times.next_run(schedule.cron, schedule.time_zone, now_ms())
            if schedule != replace(old, updated_at=schedule.updated_at):
                schedule = _planned(schedule)
            if given := change.model_dump(exclude=_TIMING, exclude_unset=True, by_alias=True):
                schedule = replace(schedule, **await self._changed_task(old, given))
                self._require_free_name(schedule)
            self._save(schedule)
            await self._db.committed()
            return schedule

    async def delete(self, schedule_id: str) -> None:
        async with self._locked(schedule_id):
            del self.all[schedule_id]
            stored.delete(self._db, schedule_id)
            self._events.publish(events.SchedulesChanged({"id": schedule_id}))
            await self._db.committed()

    async def run_now(self, schedule_id: str) -> Task:
        """Add a task at once, even if the schedule is paused. Its next run stays as it is."""
        async with self._locked(schedule_id) as schedule:
            if task := self._open_task(schedule):
                raise WrongState(
                    f"Its last task ({task.id[:8]}) is still {task.state}, and runs do not "
                    "overlap. Wait for that, or cancel it with `shepherd backlog cancel`."
                )
            return await self._add_task(schedule)

    def relocate(self, old: str, new: str) -> None:
        for schedule in [each for each in self.all.values() if each.repo_path == old]:
            self._save(replace(schedule, repo_path=new))

    @asynccontextmanager
    async def _locked(self, schedule_id: str) -> AsyncIterator[Schedule]:
        async with self._locks[self.get(schedule_id).id]:
            yield self.get(schedule_id)

    async def _changed_task(self, old: Schedule, given: Json) -> dict[str, Any]:
        fields, environment = _task_fields(old), old.environment
        if given.get("repoPath", fields["repoPath"]) not in (old.repo_path, fields["repoPath"]):
            fields["baseBranch"] = environment = None  # They belong to the repo that it leaves.
        new = NewTask.model_validate({k: v for k, v in (fields | given).items() if v is not None})
        if "env" in given:
            environment = self._environments.save(new.env)
        return await self._checked(new, environment)

    async def _checked(self, new: NewTask, environment: str | None) -> dict[str, Any]:
        """Check a task as the backlog would, and return the fields that a schedule keeps of it."""
        if new.has_existing_work or new.after or new.external:
            raise BadInput(
                "Each run of a schedule starts from its base branch, so it cannot go on from "
                "existing work, wait for other tasks or be external. Leave that out."
            )
        title = self._backlog.title(new.prompt or "", new.name)
        base, _ = await self._sessions.validate(new, environment, for_task=True)
        if new.base_branch is None and base.branch == base.commit:
            raise BadInput(
                f"{base.repo} is on no branch. Give the branch that each run starts from."
            )
        return {
            "title": title,
            "prompt": new.prompt,
            "repo_path": str(base.repo),
            "subfolder": base.subfolder,
            "base_branch": base.branch,
            "options": new.model_dump(exclude=_NOT_OPTIONS, exclude_defaults=True, by_alias=True),
            "environment": environment,
        }

    def _require_free_name(self, schedule: Schedule) -> None:
        name, others = schedule.options.get("name"), self.all.values()
        if name and any(s.options.get("name") == name and s.id != schedule.id for s in others):
            raise WrongState(f"A schedule is already named {name}. Choose another name.")

    def _pause_s(self) -> float | None:
        due = [each.next_run_at for each in self.all.values() if each.next_run_at]
        return min(max((min(due) - now_ms()) / 1000, 1), _LONGEST_PAUSE_S) if due else None

    async def _start_due(self) -> None:
        for schedule in self.all.values():
            if _is_due(schedule) or _is_misplanned(schedule):
                self._starting.start(schedule.id, partial(self._run_if_due, schedule.id))

    async def _run_if_due(self, schedule_id: str) -> None:
        """The next run is counted from now, so any number of missed runs become one."""
        async with self._locked(schedule_id) as old:
            schedule = _planned(old)
            if _is_misplanned(old):
                self._save(schedule)
            elif _is_due(old) and self._open_task(old):
                skipped = old.skipped_runs + 1
                self._save(replace(schedule, skipped_runs=skipped, last_skipped_at=now_ms()))
            elif _is_due(old):
                try:
                    await self._add_task(schedule)
                except StorageFailed:  # It is still due, and is tried again.
                    raise
                except Exception as error:
                    log_if_bug(error, f"run schedule {schedule_id}")
                    self._save(_with_run(schedule, _failure(str(error))))
                    if not old.last_run or old.last_run["note"] != str(error):
                        self._notifications.send(notices.of_failed_run(schedule, str(error)))

    async def _add_task(self, schedule: Schedule) -> Task:
        """The task and the schedule share one commit, so that no crash repeats or loses a run."""

        def note_run(task: Task) -> None:
            self._backlog.update(task, schedule_id=schedule.id)
            self._save(_with_run(schedule, _run_of(task)))

        git.require_repo(Path(schedule.repo_path))
        new = NewTask.model_validate(_task_fields(schedule))
        return await self._backlog.add(new, None, note_run, environment=schedule.environment)

    def _open_task(self, schedule: Schedule) -> Task | None:
        own = (task for task in self._backlog.tasks.values() if task.schedule_id == schedule.id)
        return next((task for task in own if task.unstarted or task.state == "running"), None)

    def _last_run(self, schedule: Schedule) -> responses.ScheduleRun | None:
        """Its task has the latest news, for as long as retention keeps that."""
        run = schedule.last_run
        task = self._backlog.tasks.get(run["taskId"] or "") if run else None
        return _run_of(task) if task else run

    def _follow_tasks(self, event: events.BacklogChanged) -> None:
        for task in event.data["tasks"]:
            schedule = self.all.get(task["scheduleId"] or "")
            run = self._last_run(schedule) if schedule else None
            if schedule and run and run != schedule.last_run:
                self._save(replace(schedule, last_run=run))
                if run["outcome"] == "failed" and run["sessionId"] is None:
                    self._notifications.send(notices.of_failed_run(schedule, run["note"] or ""))

    def _save(self, schedule: Schedule) -> None:
        self.all[schedule.id] = schedule
        stored.save(self._db, schedule)
        self._events.publish(events.SchedulesChanged({"id": schedule.id}))
        self._loop.wake.set()

    def _load(self) -> None:
        self.all = {schedule.id: schedule for schedule in stored.load_all(self._db)}


def _planned(schedule: Schedule) -> Schedule:
    now = now_ms()
    at = None if schedule.paused else times.next_run(schedule.cron, schedule.time_zone, now)
    return replace(schedule, next_run_at=at, planned_at=now)


def _is_due(schedule: Schedule) -> bool:
    return schedule.next_run_at is not None and schedule.next_run_at <= now_ms()


def _is_misplanned(schedule: Schedule) -> bool:
    return times.clock_was_corrected(schedule.planned_at, now_ms())


def _task_fields(schedule: Schedule) -> Json:
    folder = str(Path(schedule.repo_path, schedule.subfolder))
    own = {"repoPath": folder, "baseBranch": schedule.base_branch, "prompt": schedule.prompt}
    return schedule.options | own


def _with_run(schedule: Schedule, run: responses.ScheduleRun) -> Schedule:
    return replace(schedule, last_run=run, skipped_runs=0, last_skipped_at=None)


def _run_of(task: Task) -> responses.ScheduleRun:
    is_unchanged = task.state == "done" and task.changed_nothing
    return {
        "at": task.created_at,
        "outcome": "unchanged" if is_unchanged else task.state,
        "note": None if is_unchanged else task.note,
        "taskId": task.id,
        "sessionId": task.session_id,
    }


def _failure(why: str) -> responses.ScheduleRun:
    return {"at": now_ms(), "outcome": "failed", "note": why, "taskId": None, "sessionId": None}
