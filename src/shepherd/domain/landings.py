"""A landing: one session's way to its base branch. It is stored as JSON."""

from msgspec import Struct

from shepherd.domain import shipping_responses as shapes
from shepherd.domain.session import RepoAsks


class Landing(Struct, kw_only=True):
    id: str
    session_id: str
    repo_path: str
    base_branch: str
    head: str  # The snapshot.
    method: shapes.LandMethod
    created_at: int
    updated_at: int
    message: str | None = None
    may_go_back: bool = True
    state: shapes.LandingState = "queued"
    round: int = 0
    told_in: str | None = None  # The id of the message, while the agent has it.
    sent_back_at: int = 0
    confirmed_at: int = 0  # The user's last yes to it. An automatic landing starts with none.
    from_branch: str | None = None  # Set if that is not its own. The user has agreed to it.
    needs_approval: bool = False  # A fix must pass the reviewer, if the session has one.
    repeats_undone: bool = False  # It was stopped since it may undo a landing, or repeat one.
    users_to_mend: bool = False  # It has failed for a reason outside the work.
    asks: RepoAsks | None = None  # The commands that its user has been asked about.
    note: str | None = None
    files: list[str] = []
    # These are stored before any branch moves, so a restart can tell whether one has.
    onto: str | None = None
    commit: str | None = None
    passed: bool = False
    pushed: bool = False
    # What has become of it since.
    landed_at: int = 0
    rewritten: str | None = None  # The commit that has its changes after an amend or a rebase.
    reverted: str | None = None  # A commit of the base that was seen to have it reverted.
    undone_at: int = 0

    @property
    def under_way(self) -> bool:
        return self.state in ("queued", "testing", "waiting")

    @property
    def has_landed_once(self) -> bool:
        return self.state in ("landed", "undone")

    @property
    def base_commit(self) -> str:
        """The commit of the base that took the work in. Only for one that has landed once."""
        assert self.commit is not None
        return self.rewritten or self.commit

    def response(self) -> shapes.Landing:
        return {
            "id": self.id,
            "sessionId": self.session_id,
            "state": self.state,
            "repoPath": self.repo_path,
            "baseBranch": self.base_branch,
            "head": self.head,
            "method": self.method,
            "round": self.round,
            "withAgent": self.told_in is not None,
            "note": self.note,
            "files": self.files,
            "commit": self.base_commit if self.state == "landed" else None,
            "createdAt": self.created_at,
            "updatedAt": self.updated_at,
        }
