"""Backs off from sessions whose data keeps making commits fail.

Sessions share commits, and a sidecar immediately resends whatever was not stored. Without a pause,
one bad session would keep rolling back the others' writes. During the pause its events wait in its
spool.
"""

import time
from typing import NamedTuple

from shepherd.domain.errors import StorageFailed

_FIRST_PAUSE_S = 1
_LONGEST_PAUSE_S = 15
_PROBATION_S = 5  # The backoff resets after this long without a failure following a pause.


class _Failure(NamedTuple):
    cause: str
    at: float
    pause_s: float  # 0 after the first failure, which may not repeat.


class Quarantine:
    def __init__(self) -> None:
        self._failures: dict[str, _Failure] = {}

    def note_failure(self, session_id: str, cause: str) -> None:
        if self.is_paused(session_id):
            return
        last = self._recent().get(session_id)
        pause_s = min(2 * last.pause_s or _FIRST_PAUSE_S, _LONGEST_PAUSE_S) if last else 0
        self._failures[session_id] = _Failure(cause, time.monotonic(), pause_s)

    def is_paused(self, session_id: str) -> bool:
        failure = self._failures.get(session_id)
        return failure is not None and time.monotonic() < failure.at + failure.pause_s

    def check(self, session_id: str) -> None:
        """Raise StorageFailed while the session is paused."""
        if self.is_paused(session_id):
            cause = self._failures[session_id].cause
            raise StorageFailed(f"Could not store this session's events: {cause}. Try again soon.")

    def causes(self) -> dict[str, str]:
        """Return the cause for each session that has failed repeatedly and may still do so."""
        return {key: failure.cause for key, failure in self._recent().items() if failure.pause_s}

    def _recent(self) -> dict[str, _Failure]:
        since = time.monotonic() - _PROBATION_S
        self._failures = {key: f for key, f in self._failures.items() if f.at + f.pause_s > since}
        return self._failures
