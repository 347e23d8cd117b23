"""The request bodies for attempts."""

from typing import Annotated

from pydantic import Field

from shepherd.domain.attempts import MAX_ATTEMPTS
from shepherd.schemas import Body, Line, Model, Text
from shepherd.sessions.schemas import NewSession


class AttemptChoices(Body):
    """What is left out comes from the fields that the attempts share."""

    agent_provider: Model | None = None
    model: Model | None = None
    prompt: Text | None = None


class NewAttempts(NewSession):
    attempts: Annotated[list[AttemptChoices], Field(min_length=2, max_length=MAX_ATTEMPTS)]


class KeptAttempt(Body):
    session_id: Line
