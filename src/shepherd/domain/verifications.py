"""What is known about a session's finished work: its verdict and its size. It is stored as JSON."""

from msgspec import Struct

from shepherd.domain import verification_responses as responses
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.text import listing

# Each fits in a table's cell.
VERDICT_LABELS: dict[responses.Verdict, str] = {
    "proven": "proven",
    "unproven": "not proven",
    "changes-tests": "changes tests",
    "failing": "tests fail",
    "base-failing": "base fails",
}
OUTCOME_LABELS: dict[responses.RunOutcome, str] = {
    "passed": "passed",
    "failed": "failed",
    "timed-out": "timed out",
    "crashed": "could not run",
    "setup-failed": "set-up failed",
}
WHY_OUTDATED: dict[responses.OutdatedBy, str] = {
    "work": "The work has changed since",
    "base": "The base branch has moved since",
    "settings": "The repo's test settings have changed since",
}


class Verification(Struct, kw_only=True):
    head: str
    tree: str
    base: str
    settings: str  # A hash of the user's own test settings. The others are part of `base`.
    updated_at: int
    is_requested: bool = False
    is_fresh: bool = False  # It reuses no earlier run.
    state: responses.VerificationState = "queued"
    verdict: responses.Verdict | None = None
    summary: str = ""
    files: list[str] = []
    may_weaken_tests: bool = False
    runs: list[responses.VerificationRun] = []
    outdated_by: responses.OutdatedBy | None = None
    asks: RepoAsks | None = None  # The commands that the user has been asked to approve.

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running", "waiting")

    @property
    def is_clean_proof(self) -> bool:
        """Only this lands by itself, since weaker tests would let all later work through."""
        return self.verdict == "proven" and not self.may_weaken_tests

    def response(self, tree: str | None) -> responses.Verification:
        outdated_by = self.outdated_by if tree == self.tree else "work"
        return {
            "head": self.head,
            "base": self.base,
            "state": self.state,
            "verdict": self.verdict,
            "current": outdated_by is None,
            "outdatedBy": outdated_by,
            "summary": self.summary,
            "files": self.files,
            "runs": list(self.runs),
            "updatedAt": self.updated_at,
        }


class MeasuredChange(Struct, frozen=True):
    tree: str
    inputs: str  # A hash of all else that the summary depends on.
    summary: responses.ChangeSummary


def marked_files(summary: responses.ChangeSummary) -> list[tuple[str, list[str]]]:
    """Return a heading and the files, for each kind of file that a reviewer should look at."""
    kinds = (
        ("Changes existing tests or their settings", summary["changedTestFiles"]),
        ("Adds tests", summary["newTestFiles"]),
        ("Changes CI", summary["ciFiles"]),
        ("Changes dependencies", summary["dependencyFiles"]),
    )
    return [(heading, files) for heading, files in kinds if files]


def summary_with_files(verification: responses.Verification) -> str:
    files = verification["files"]
    return verification["summary"] + (f" See {listing(files)}." if files else "")
