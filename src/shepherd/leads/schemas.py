"""The arguments of a lead's tools. The agent may be hijacked, so any others are ignored."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from shepherd.domain.lead_tools import MAX_TEXT_CHARS
from shepherd.domain.text import well_formed

_Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS, pattern=r"\S"), AfterValidator(well_formed)]
_TaskId = Annotated[str, Field(min_length=1, max_length=200)]


class TaskAdd(BaseModel):
    prompt: _Text
    after: Annotated[list[_TaskId], Field(max_length=100)] | None = None


class TaskResult(BaseModel):
    task_id: _TaskId = Field(alias="taskId")


class TaskMessage(TaskResult):
    text: _Text
