"""Keeps an agent from changing files until its steps are approved, with or without the server."""

from shepherd.sidecar.wire import Approval


class ApprovalGate:
    def __init__(self, *, approved: bool) -> None:
        self._verdict = Approval(approved, 0)
        self.last_write = 0  # The number of the record in which the agent last wrote its steps.

    def update(self, verdict: Approval) -> None:
        self._verdict = verdict

    @property
    def is_open(self) -> bool:
        """A verdict from before the last rewrite says nothing of the steps as they now stand."""
        return self._verdict.approved and self._verdict.up_to >= self.last_write
