"""Request bodies for build queues."""

from typing import Annotated, Any

from pydantic import WithJsonSchema

from shepherd.domain.queue_tools import STEPS_SCHEMA
from shepherd.domain.responses import StepStatus
from shepherd.schemas import Body


class Steps(Body):
    steps: Annotated[Any, WithJsonSchema(STEPS_SCHEMA)] = None  # `build_queue` validates the steps.
    revision: int | None = None


class StepChange(Body):
    status: StepStatus


class Approval(Body):
    revision: int | None = None
