"""The state of a session's pull request that clients do not see. It is stored as JSON."""

from typing import Literal

from msgspec import Struct

from shepherd.domain.errors import WrongState
from shepherd.domain.forges import ForgeRepo
from shepherd.domain.session import Snapshot
from shepherd.domain.text import listing

Question = Literal["push", "rounds", "archive"]


class PushRequest(Struct, frozen=True, kw_only=True):
    """Work to push, and to open a pull request for if none is open."""

    snapshot: Snapshot
    title: str | None = None
    body: str | None = None
    draft: bool = False
    evidence: bool | None = None  # With None, the repo's `pr_evidence` decides for a new one.
    approved: bool = False  # The user has asked to push exactly this snapshot.


class Push(Struct, frozen=True, kw_only=True):
    commit: str
    onto: str | None  # The branch's tip before the push.
    snapshot: str
    tree: str  # The snapshot's tree. The commit may contain other people's work too.


class Conflict(Struct, frozen=True):
    commit: str
    files: list[str]

    @property
    def key(self) -> str:
        return f"conflict {self.commit}"


class PullRecord(Struct, kw_only=True):
    """Each externally visible step is recorded here first, so a crash never repeats it."""

    place: ForgeRepo | None = None
    branch: str | None = None
    wanted: PushRequest | None = None
    pushing: Push | None = None  # A push in progress, which may or may not have reached the remote.
    pushes: list[Push] = []
    pushed_at: int = 0  # The time of the last push or of the opening, either of which starts CI.
    opening: bool = False  # The forge may or may not have made the pull request.
    number: int | None = None
    earlier_number: int = 0
    # The snapshot that an earlier pull request merged into the base.
    merged_work: str | None = None
    # That merge rewrote the agent's own commits, so they must not be pushed again.
    rewritten: bool = False
    wound_up: bool = False  # The follow-up to the merge has been done.
    problem: str | None = None  # Why the last push or merge failed.
    # A conflict with commits that others have pushed to the branch.
    conflict: Conflict | None = None

    sent: set[str] = set()  # The feedback that has been sent to the agent.
    # The last message's id. If it is never delivered, `last_sent` counts as unsent again.
    last_message: str | None = None
    last_sent: set[str] = set()
    answering: bool = False  # The agent's response to feedback has not been pushed yet.
    rounds: int = 0

    question: Question | None = None
    held: PushRequest | None = None  # The push that a `push` question asks the user to approve.
    asked_about: set[str] = set()  # The feedback that earlier `rounds` questions covered.

    def start_over(self) -> None:
        """Let the next push go to a new pull request."""
        self.earlier_number, self.number = self.number or 0, None
        self.branch = self.pushing = self.conflict = None
        self.pushes, self.rounds, self.wound_up = [], 0, False
        self.rewritten = self.merged_work is not None


class NothingToPush(WrongState):
    pass


class NeedsApproval(WrongState):
    """The push would do something that the user has not asked for."""


class BranchConflict(WrongState):
    def __init__(self, conflict: Conflict, branch: str) -> None:
        super().__init__(
            f"The work conflicts with what others have put on `{branch}`, in "
            f"{listing(conflict.files)}. Nothing was pushed. "
            "`shepherd pr send` tells the agent to merge that."
        )
        self.conflict = conflict
