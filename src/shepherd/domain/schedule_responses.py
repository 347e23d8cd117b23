"""What the schedule routes answer."""

from typing import Literal

from typing_extensions import TypedDict

from shepherd.domain.responses import Created, Json, TaskState


class ScheduleRun(TypedDict):
    at: int
    outcome: TaskState | Literal["unchanged"]  # Its task's state. `failed` if none could be added.
    note: str | None
    taskId: str | None
    sessionId: str | None


class Schedule(Created):
    id: str
    title: str
    prompt: str
    repoPath: str
    subfolder: str | None
    baseBranch: str
    options: Json  # The other fields of its tasks, as far as they were given.
    cron: str
    timeZone: str
    when: str  # The cron expression in words.
    paused: bool
    nextRunAt: int | None  # None while it is paused.
    lastRun: ScheduleRun | None
    skippedRuns: int  # Since the last run, because an earlier task had not ended.
    lastSkippedAt: int | None
    createdAt: int
    updatedAt: int
