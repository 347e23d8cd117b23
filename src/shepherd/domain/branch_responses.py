"""What the API says about the branches of archived sessions."""

from typing_extensions import TypedDict


class SessionBranch(TypedDict):
    sessionId: str
    repoPath: str
    branch: str
    commit: str
    reason: str


class BranchCleanup(TypedDict):
    remove: list[SessionBranch]
    keep: list[SessionBranch]
