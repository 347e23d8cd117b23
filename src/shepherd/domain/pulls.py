"""What is kept of a session's pull request, besides what clients see. It is stored as JSON."""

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
    approved: bool = False  # The user has asked for this very work to go out.


class Push(Struct, frozen=True, kw_only=True):
    commit: str
    onto: str | None  # Where the branch stood before.
    snapshot: str
    tree: str  # The snapshot's. The commit may hold other people's work too.


class Conflict(Struct, frozen=True):
    commit: str
    files: list[str]

    @property
    def key(self) -> str:
        return f"conflict {self.commit}"


class PullRecord(Struct, kw_only=True):
    """Each step that others can see is noted here first, so a crash never doubles it."""

    place: ForgeRepo | None = None
    branch: str | None = None
    wanted: PushRequest | None = None
    pushing: Push | None = None  # It may or may not have arrived.
    pushes: list[Push] = []
    opening: bool = False  # The forge may or may not have made the pull request.
    number: int | None = None
    earlier_number: int = 0
    merged_work: str | None = None  # The snapshot that an earlier pull request took to the base.
    rewritten: bool = False  # The agent's own commits were dropped there, and must not come back.
    wound_up: bool = False  # Its merge has been dealt with.
    problem: str | None = None  # Why the last push or merge failed.
    conflict: Conflict | None = None  # With what others have put on the branch.

    sent: set[str] = set()  # The feedback that the agent has had.
    last_message: str | None = None  # Its id. If it never arrives, `last_sent` is new again.
    last_sent: set[str] = set()
    answering: bool = False  # Its answer to feedback is still to be pushed.
    rounds: int = 0

    question: Question | None = None
    held: PushRequest | None = None  # What a `push` question is about.
    asked_about: set[str] = set()  # What `rounds` questions were about.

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
