"""A landing is the merging of one session's work into its base branch. It is stored as JSON."""

import shlex

from msgspec import Struct

from shepherd.domain import shipping_responses
from shepherd.domain.repo_asks import RepoAsks

MAX_BATCH = 100


class BatchMove(Struct, frozen=True):
    """The one move of the base branch that lands a whole batch."""

    old: str
    new: str
    size: int


class Landing(Struct, kw_only=True):
    id: str
    session_id: str
    repo_path: str
    base_branch: str
    head: str  # The snapshot's commit.
    method: shipping_responses.LandMethod
    created_at: int
    updated_at: int
    message: str | None = None  # The user's own, in place of the one that Shepherd builds.
    verify: bool = True  # False skips the repo's git hooks.
    may_go_back: bool = True
    batch: str | None = None  # Landings that were requested together share this id.
    state: shipping_responses.LandingState = "queued"
    round: int = 0
    told_in: str | None = None  # The id of the send-back message, while the agent is working on it.
    sent_back_at: int = 0
    # When the user last confirmed it. This starts at 0 for an automatic landing.
    confirmed_at: int = 0
    # The branch that the user agreed to land from, if it is not the session's own.
    from_branch: str | None = None
    needs_approval: bool = False  # A fix must pass the reviewer, if the session has one.
    # It was stopped because it might undo an earlier landing, or repeat one.
    repeats_undone: bool = False
    lacks_proof: bool = False  # It was stopped by `require_proof`.
    users_to_mend: bool = False  # It failed for a reason outside the work, which the user must fix.
    asks: RepoAsks | None = None  # The commands that the user has been asked to approve.
    note: str | None = None
    files: list[str] = []
    refused_by: str | None = None  # The git hook that stopped the last attempt.
    # These are stored before any branch moves, so that a restart can tell whether one has moved.
    onto: str | None = None
    commit: str | None = None
    commit_message: str | None = None
    remarks: str | None = None  # The note to show once it has landed.
    passed: bool = False
    batch_move: BatchMove | None = None  # Set if it has passed as part of a batch.
    pushed: bool = False
    # These record what happened after it landed.
    landed_at: int = 0
    rewritten: str | None = None  # The commit that has its changes after an amend or a rebase.
    reverted: str | None = None  # A commit of the base branch in which it was found to be reverted.
    undone_at: int = 0

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "testing", "waiting")

    @property
    def is_unseen(self) -> bool:
        """It is automatic, or holds a fix that the agent made after the user last confirmed it."""
        return self.confirmed_at <= self.sent_back_at

    @property
    def move(self) -> tuple[str, str]:
        """The base branch's commit before and after. Valid only once it has passed."""
        if self.batch_move:
            return self.batch_move.old, self.batch_move.new
        assert self.onto is not None
        assert self.commit is not None
        return self.onto, self.commit

    @property
    def has_landed_once(self) -> bool:
        return self.state in ("landed", "undone")

    @property
    def base_commit(self) -> str:
        """The base branch's commit with this work. Valid only once `commit` is set."""
        assert self.commit is not None
        return self.rewritten or self.commit

    def response(self) -> shipping_responses.Landing:
        return {
            "id": self.id,
            "sessionId": self.session_id,
            "state": self.state,
            "repoPath": self.repo_path,
            "baseBranch": self.base_branch,
            "head": self.head,
            "method": self.method,
            "batchId": self.batch,
            "round": self.round,
            "withAgent": self.told_in is not None,
            "note": self.note,
            "files": self.files,
            "commit": self.base_commit if self.state == "landed" else None,
            "refusedBy": self.refused_by if self.state == "failed" else None,
            "createdAt": self.created_at,
            "updatedAt": self.updated_at,
        }


def hook_advice(hook: str, session_name: str) -> str:
    """Tell the user how to land despite a git hook. This text is never sent to the agent."""
    land = f"shepherd land {shlex.quote(session_name)}"
    reword = f"To give your own message, run `{land} -m MESSAGE`. " if hook.endswith("-msg") else ""
    return f"{reword}To skip the git hooks, run `{land} --no-verify`."
