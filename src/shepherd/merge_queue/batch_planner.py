"""Decides which landings are tested together, and bisects a batch that has failed.

It keeps nothing across a restart. A bisection then starts again with the whole batch.
"""

from collections.abc import Iterable, Sequence

from shepherd.domain.landings import Landing


class BatchPlanner:
    """The plan for the queue of one branch."""

    def __init__(self) -> None:
        self._alone: set[str] = set()
        self._suspects: set[str] = set()  # These fail the tests together.

    def members(
        self, head: Landing, queue: Sequence[Landing], automatic_size: int
    ) -> list[Landing]:
        """Return the landings to test next, which start with ``head``. ``queue`` is in order."""
        active = {landing.id for landing in queue}
        self._alone &= active
        self._suspects &= active
        if head.id in self._alone:
            return [head]
        is_suspect = head.id in self._suspects
        others = [
            landing
            for landing in queue
            if landing is not head and landing.id not in self._alone
            if (landing.batch, landing.verify) == (head.batch, head.verify)
            and (landing.id in self._suspects) == is_suspect
            and not _is_held_up(landing, head)
        ]
        members = [head, *others]
        if is_suspect:
            return members[: max(len(members) // 2, 1)]
        return members if head.batch else members[:automatic_size]

    def set_apart(self, landings: Iterable[Landing]) -> None:
        """Have these land by themselves, where whatever stopped them is dealt with."""
        self._alone.update(landing.id for landing in landings)

    def failed_together(self, landings: Iterable[Landing]) -> None:
        self._suspects = {landing.id for landing in landings}

    def failed_alone(
        self, landing: Landing, queue: Iterable[Landing], *, is_to_blame: bool
    ) -> None:
        """End a bisection. If the base is to blame, bisecting the others would only add runs."""
        if landing.id in self._suspects:
            self._suspects.clear()
            if not is_to_blame:
                self.set_apart(queue)


def _is_held_up(landing: Landing, head: Landing) -> bool:
    """Say whether it is already pushed, or waits for an obstacle that ``head`` does not share."""
    shares_move = head.batch_move is not None and landing.batch_move == head.batch_move
    return landing.pushed or (landing.passed and landing.state == "waiting" and not shares_move)
