"""The JSON of diffs, collisions, reviews, landings and pull requests."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

CollisionKind = Literal["conflict", "tests"]
FileStatus = Literal["added", "modified", "deleted", "renamed"]
LandingState = Literal["queued", "testing", "waiting", "landed", "conflict", "failed", "undone"]
LandMethod = Literal["squash", "merge"]
ReviewState = Literal["running", "approved", "changes", "failed"]
Severity = Literal["blocking", "minor"]
Side = Literal["old", "new"]
ForgeKind = Literal["github", "gitea"]


class FileDiff(TypedDict):
    path: str
    oldPath: str | None
    status: FileStatus
    additions: int
    deletions: int
    binary: bool
    patch: str  # Hunks, from the first `@@` on.
    truncated: bool  # The patch is too large, and is left out.
    submodule: bool
    oldMode: str | None
    newMode: str | None


class Diff(TypedDict):
    base: str
    head: str
    seen: str | None  # The snapshot of the last look.
    truncated: bool
    note: str | None
    files: list[FileDiff]


class Collision(TypedDict):
    kind: CollisionKind
    sessionIds: list[str]  # They conflict with each other. One id means with the base.
    files: list[str]
    runId: NotRequired[str]  # For the kind `tests`, the run in which they failed together.


class Landing(TypedDict):
    id: str
    sessionId: str
    state: LandingState
    repoPath: str
    baseBranch: str
    head: str
    method: LandMethod
    batchId: str | None  # Shared by landings that were requested together.
    round: int  # How often it has gone back to the agent.
    withAgent: bool  # The agent has been told, and it is tried again once it has answered.
    note: str | None
    files: list[str]  # Those that conflict, or that are in the way.
    commit: str | None  # Once landed.
    refusedBy: str | None  # The git hook that stopped it.
    createdAt: int
    updatedAt: int


class WholeLanding(Landing):
    output: str  # The end of what the last test run or git hook printed.
    message: str | None  # The commit's, once its hooks and tests have passed.


class LandingPreview(TypedDict):
    head: str
    baseBranch: str
    method: LandMethod
    message: str  # Git hooks may still change it.
    test: str | None
    hooks: list[str]  # The git hooks that would run.
    pushTo: str | None
    warnings: list[str]


class Finding(TypedDict):
    path: str | None
    line: int | None
    severity: Severity
    text: str


class Review(TypedDict):
    state: ReviewState
    head: str
    current: bool  # False once the work has changed.
    round: int
    summary: str  # For a failed review, why.
    findings: list[Finding]
    note: str | None  # Why work that went back to the agent is not reviewed again.
    updatedAt: int


class Check(TypedDict):
    name: str
    state: Literal["pending", "passed", "failed"]
    url: str | None


class ForgeReview(TypedDict):
    author: str
    state: Literal["approved", "changes", "commented"]
    text: str


class PullRequest(TypedDict):
    forge: ForgeKind
    number: int
    url: str
    title: str
    state: Literal["open", "merged", "closed"]
    head: str  # The snapshot that was last pushed.
    mergeable: bool | None
    checks: list[Check]
    reviews: list[ForgeReview]
    note: str | None  # Why the last push, look or merge failed.
    updatedAt: int


class Intake(TypedDict):
    repoPath: str
    label: str
    checkedAt: int | None
    note: str | None  # Why the last look failed.
    taken: int
    skipped: list[str]  # Labelled issues that were left, each with the reason.
