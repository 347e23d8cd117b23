"""Request bodies for permission rules."""

from pydantic import ConfigDict

from shepherd.domain.responses import Decision
from shepherd.schemas import Body, Line


class NewRule(Body):
    """With neither `repoPath` nor `sessionId`, it applies everywhere."""

    model_config = ConfigDict(extra="forbid")  # Ignoring `repo` would make a rule for everywhere.

    decision: Decision
    pattern: Line
    repo_path: Line | None = None
    session_id: Line | None = None
