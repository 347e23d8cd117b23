"""The requests and responses for setting a repo up."""

from typing import Annotated

from pydantic import Field

from shepherd.schemas import Body, Command, Line, Variables


class RepoSetup(Body):
    setup: Command | None = None
    test: Command | None = None
    run: Command | None = None  # A trial does not start it.
    include: Annotated[list[Line], Field(max_length=100)] = []
    env: Variables | None = None  # Only for a trial.
