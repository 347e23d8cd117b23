"""Request bodies for schedules."""

from typing import Annotated

from pydantic import Field

from shepherd.backlog.schemas import NewTask
from shepherd.schemas import Line

Cron = Annotated[Line, Field(max_length=500)]


class NewSchedule(NewTask):
    cron: Cron
    time_zone: Line = "UTC"
    paused: bool = False


class ScheduleChange(NewTask):
    """A field that is left out stays as it is. Null puts a task's option back to its default."""

    cron: Cron | None = None
    time_zone: Line | None = None
    paused: bool | None = None
