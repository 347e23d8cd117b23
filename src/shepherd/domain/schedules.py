"""A schedule, which is stored as JSON."""

from msgspec import Struct

from shepherd.domain.responses import Json
from shepherd.domain.schedule_responses import ScheduleRun


class Schedule(Struct, kw_only=True):
    id: str
    title: str
    prompt: str
    repo_path: str
    subfolder: str
    base_branch: str
    options: Json  # The other fields of its tasks, under their names in the API.
    cron: str
    time_zone: str
    created_at: int
    updated_at: int
    environment: str | None = None  # The key of the variables of the shell that added it.
    paused: bool = False
    next_run_at: int | None = None
    planned_at: int = 0  # What the clock said when `next_run_at` was worked out.
    last_run: ScheduleRun | None = None
    skipped_runs: int = 0
    last_skipped_at: int | None = None
