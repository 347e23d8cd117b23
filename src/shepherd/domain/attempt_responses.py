"""The JSON of attempts at one task, and of their comparison."""

from typing import Literal

from typing_extensions import TypedDict

from shepherd.domain.verification_responses import ChangeSummary, RunOutcome, Verification

ComparisonState = Literal["working", "comparing", "compared", "kept"]


class StartedAttempts(TypedDict):
    id: str
    sessionIds: list[str]


class CrossTest(TypedDict):
    testsOf: str  # The id of the session whose tests ran.
    outcome: RunOutcome
    runId: str


class ComparedAttempt(TypedDict):
    sessionId: str
    name: str
    number: int
    rank: int | None  # From 1. None until it has been compared.
    agentProvider: str
    model: str | None
    prompt: str
    archived: bool
    verification: Verification | None
    changeSummary: ChangeSummary | None
    durationMs: int | None
    costUsd: float | None
    crossTests: list[CrossTest]
    note: str | None  # Why it has no rank, or why its code could not be tested.


class Comparison(TypedDict):
    id: str
    state: ComparisonState
    summary: str
    keptId: str | None
    attempts: list[ComparedAttempt]  # The best first.
