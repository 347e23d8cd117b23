"""The request body for a command in a workspace."""

from typing import Annotated

from pydantic import AfterValidator, Field

from shepherd.domain.text import well_formed
from shepherd.schemas import Body, Command


class NewExec(Body):
    command: Annotated[Command, Field(min_length=1), AfterValidator(well_formed)]
    timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 600
