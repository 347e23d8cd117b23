"""The JSON of test runs, verdicts and trial merges."""

from typing import Literal

from typing_extensions import TypedDict

# `crashed` means that the command could not be started, or was ended by a signal.
RunOutcome = Literal["passed", "failed", "timed-out", "crashed", "setup-failed"]
RunKind = Literal["work", "base", "old-tests", "new-tests"]
Verdict = Literal["base-failing", "failing", "changes-tests", "proven", "unproven"]
VerificationState = Literal["queued", "running", "waiting", "done", "error", "cancelled"]
OutdatedBy = Literal["work", "base", "settings"]
TrialState = Literal["running", "passed", "failed", "error"]


class Run(TypedDict):
    """One run of a command in a scratch checkout."""

    id: str
    outcome: RunOutcome
    exitCode: int | None
    durationMs: int
    reused: bool  # The same files had passed earlier, and this is that run.
    createdAt: int


class WholeRun(Run):
    command: str
    output: str  # The end of it.


class VerificationRun(Run):
    kind: RunKind
    title: str


class Verification(TypedDict):
    head: str
    base: str
    state: VerificationState
    verdict: Verdict | None  # Set when `state` is `done`.
    current: bool
    outdatedBy: OutdatedBy | None
    summary: str
    files: list[str]  # The test files that the verdict is about.
    runs: list[VerificationRun]
    updatedAt: int


class ChangeSummary(TypedDict):
    """The size of finished work, and its files that deserve a closer look."""

    additions: int
    deletions: int
    newTestFiles: list[str]  # Also those that have only grown at their end.
    changedTestFiles: list[str]  # Edited or deleted tests, and the test runner's settings.
    ciFiles: list[str]
    dependencyFiles: list[str]


class TrialMerge(TypedDict):
    repoPath: str
    baseBranch: str
    state: TrialState
    summary: str
    sessionIds: list[str]  # Those that are tested together.
    failAlone: list[str]  # Those among them that were found to fail by themselves.
    runId: str | None  # The run of them all.
    updatedAt: int
