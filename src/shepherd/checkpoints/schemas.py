"""Request bodies for rewinds and forks."""

from typing import Annotated

from pydantic import Field

from shepherd.domain.checkpoint_responses import RewindPart
from shepherd.schemas import Body, Line, Model, Text

_IdOrTurn = Line | Annotated[int, Field(strict=True, ge=0, le=10**9)]


class NewRewind(Body):
    checkpoint: _IdOrTurn
    only: RewindPart | None = None


class NewFork(Body):
    checkpoint: _IdOrTurn | None = None
    prompt: Text | None = None
    name: Text | None = None
    agent_provider: Model | None = None
    model: Model | None = None
