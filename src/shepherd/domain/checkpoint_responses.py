"""The JSON of checkpoints and forks."""

from typing import Literal

from typing_extensions import TypedDict

# `edits` holds what had changed in the workspace since the last turn when a rewind began.
CheckpointKind = Literal["start", "turn", "edits"]
RewindPart = Literal["files", "conversation"]


class TurnChanges(TypedDict):
    since: str  # The snapshot that the turn began with. `diff` takes it, with `head`.
    files: int
    additions: int
    deletions: int
    paths: list[str]  # The first few.


class Checkpoint(TypedDict):
    id: str
    turn: int
    kind: CheckpointKind
    prompt: str  # What began the turn. A long one is cut.
    snapshot: str | None
    missing: str | None  # Why it has no snapshot.
    changes: TurnChanges | None
    parentId: str | None
    onCurrentLine: bool  # False if a rewind has left it behind.
    isCurrent: bool  # The session goes on from this one.
    conversationId: str | None
    createdAt: int


class ForkOrigin(TypedDict):
    sessionId: str
    checkpoint: str | None  # Null for a fork of the session as it was at that moment.
    turn: int
