"""The JSON of a search for the turn that made a command fail."""

from typing import Literal

from typing_extensions import TypedDict

from shepherd.domain.verification_responses import Run

BisectionState = Literal["running", "found", "not-found", "error", "cancelled"]


class BisectionRun(Run):
    checkpoint: str
    label: str  # Such as `turn 3`.


class Bisection(TypedDict):
    sessionId: str
    command: str
    state: BisectionState
    summary: str
    firstBad: str | None  # The checkpoint at which the command began to fail.
    lastGood: str | None  # The one to rewind or fork to.
    runs: list[BisectionRun]
