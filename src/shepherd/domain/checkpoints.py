"""A session's checkpoints, which form a tree because a rewind keeps the later ones."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from shepherd.domain import checkpoint_responses as responses
from shepherd.domain.errors import NotFound, WrongState
from shepherd.domain.session import Snapshot
from shepherd.domain.text import one_line
from shepherd.domain.turns import Position

_LISTED_PROMPT_CHARS = 2_000
_NOT_TAKEN = "The server stopped before it had taken the snapshot."


class Checkpoint(Struct, kw_only=True, omit_defaults=True):
    """It is stored as JSON, so a new field needs a default and no field is ever renamed."""

    id: str
    kind: responses.CheckpointKind
    turn: int
    created_at: int
    parent_id: str | None = None
    prompt: str = ""
    snapshot: Snapshot | None = None
    own_branch: str = ""  # The session's branch at that time. A rename changes it.
    missing: str | None = None
    changes: responses.TurnChanges | None = None
    position: Position | None = None

    @property
    def label(self) -> str:
        if self.kind == "start":
            return "the start"
        return f"turn {self.turn}" if self.kind == "turn" else f"the edits after turn {self.turn}"

    @property
    def why_missing(self) -> str | None:
        return None if self.snapshot else self.missing or _NOT_TAKEN

    @property
    def commits(self) -> set[str]:
        """What must stay in the repo for as long as the checkpoint does."""
        kept = self.snapshot
        commits = (kept.commit, kept.original, kept.refs) if kept else ()
        return set(filter(None, (*commits, self.changes and self.changes["since"])))

    def turn_snapshots(self) -> tuple[str, str]:
        """Return the commits with which its turn began and ended."""
        if self.kind == "start":
            raise WrongState("The start is no turn, and has no changes. Choose a later checkpoint.")
        if not (self.snapshot and self.changes):
            why = self.why_missing or "The checkpoint before it has no snapshot."
            raise WrongState(f"The changes of {self.label} are not known. {why}")
        return self.changes["since"], self.snapshot.commit


class History:
    """All checkpoints of one session, oldest first."""

    def __init__(self, checkpoints: Sequence[Checkpoint], current_id: str | None) -> None:
        self.all = list(checkpoints)
        self._by_id = {checkpoint.id: checkpoint for checkpoint in checkpoints}
        # A record that is newer than a recovered database can name one that the table lacks.
        self.current = self._by_id.get(current_id or "") or self.all[-1]

    @property
    def current_line(self) -> list[Checkpoint]:
        """The checkpoints that led to the present, oldest first."""
        return self.line_to(self.current)

    def line_to(self, last: Checkpoint) -> list[Checkpoint]:
        line = [last]
        while parent := self._by_id.get(line[-1].parent_id or ""):
            line.append(parent)
        return line[::-1]

    def line_of_files(self, present: str | None) -> list[Checkpoint]:
        """The checkpoints that the files have gone through, oldest first.

        After a rewind of only the conversation, that is not the current line. ``present`` is the
        snapshot that such a rewind has kept, if no turn has ended since.
        """
        line = [self._with_files(present, self.all) if present else self.current]
        while parent := self._by_id.get(line[-1].parent_id or ""):
            since = line[-1].changes and line[-1].changes["since"]
            if since and parent.snapshot and parent.snapshot.commit != since:
                parent = self._with_files(since, self.all[: self.all.index(line[-1])])
            line.append(parent)
        return line[::-1]

    @staticmethod
    def _with_files(commit: str, earlier: list[Checkpoint]) -> Checkpoint:
        """If the user has edited the files, no checkpoint has them, and the last one is nearest."""
        same = (c for c in reversed(earlier) if c.snapshot and c.snapshot.commit == commit)
        return next(same, earlier[-1])

    def find(self, wanted: str | int) -> Checkpoint:
        """Take an id or a turn. Of several with that turn, the current line's or else the last."""
        if found := self._by_id.get(str(wanted)):
            return found
        for checkpoint in [*self.current_line, *reversed(self.all)]:
            if checkpoint.kind != "edits" and str(checkpoint.turn) == str(wanted):
                return checkpoint
        raise NotFound(
            f"This session has no checkpoint or turn `{one_line(str(wanted))}`. "
            "List them with `shepherd checkpoints`."
        )

    def prompt_after(self, checkpoint: Checkpoint) -> str | None:
        """Return the prompt that followed, on the current line if one did there."""
        for later in [*self.current_line, *reversed(self.all)]:
            is_next = later.kind == "turn" and later.turn == checkpoint.turn + 1
            if is_next and checkpoint in self.line_to(later):
                return later.prompt or None
        return None

    def expired(self, cutoff: int, at_most: int) -> list[Checkpoint]:
        """List those that are too old or too many. The start and the current one always stay."""
        others = [c for c in self.all if c.kind != "start" and c is not self.current]
        surplus = len(self.all) - at_most
        return [c for n, c in enumerate(others) if n < surplus or c.created_at < cutoff]

    def without(self, dropped: Iterable[Checkpoint]) -> list[Checkpoint]:
        """Return the others, each now a child of its nearest ancestor among them."""
        gone = {checkpoint.id for checkpoint in dropped}
        kept = [checkpoint for checkpoint in self.all if checkpoint.id not in gone]
        for checkpoint in kept:
            while checkpoint.parent_id in gone:
                checkpoint.parent_id = self._by_id[checkpoint.parent_id].parent_id
        return kept

    def response(self) -> list[responses.Checkpoint]:
        on_line = {checkpoint.id for checkpoint in self.current_line}
        return [
            {
                "id": each.id,
                "turn": each.turn,
                "kind": each.kind,
                "prompt": each.prompt[:_LISTED_PROMPT_CHARS],
                "snapshot": each.snapshot.commit if each.snapshot else None,
                "missing": each.why_missing,
                "changes": each.changes,
                "parentId": each.parent_id,
                "onCurrentLine": each.id in on_line,
                "isCurrent": each is self.current,
                "conversationId": each.position.conversation_id if each.position else None,
                "createdAt": each.created_at,
            }
            for each in self.all
        ]
