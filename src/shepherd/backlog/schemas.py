"""Request bodies for tasks."""

from typing import Annotated

from pydantic import Field

from shepherd.schemas import Body, Line, Text
from shepherd.sessions.schemas import NewSession

Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
TaskIds = Annotated[list[Line], Field(max_length=1_000)]


class NewTask(NewSession):
    after: TaskIds = []
    priority: Priority = 0


class NewChecklist(NewTask):
    text: Text
    in_order: bool = False


class TaskChange(Body):
    prompt: Text | None = None
    priority: Priority | None = None
    after: TaskIds | None = None
    paused: bool | None = None
    before: Line | None = None
