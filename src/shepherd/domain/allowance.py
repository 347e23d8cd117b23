"""How much one agent may send. Real use stays under a hundredth of it."""

from shepherd.domain.errors import ShepherdError

REQUESTS_PER_S = 500
BURST = 20_000
BYTES_PER_REQUEST = 32 * 1024  # A larger body counts as several requests.
PAUSE_AFTER_REFUSAL_S = 0.05  # On that connection. Refusing at full speed would take a core.
MAX_SUBAGENTS = 500
TOO_MANY_SUBAGENTS = f"This session already runs {MAX_SUBAGENTS} sub-agents. Wait for some to end."


class TooMany(ShepherdError):
    status = 429


class Allowance:
    def __init__(self) -> None:
        self._left, self._at_s = float(BURST), 0.0

    def spend(self, now_s: float, size_bytes: int = 0) -> None:
        """Count a request, or raise TooMany. One that is refused costs nothing."""
        left = min(self._left + (now_s - self._at_s) * REQUESTS_PER_S, BURST)
        left -= 1 + size_bytes // BYTES_PER_REQUEST
        if left < 0:
            raise TooMany(
                f"This session has sent more than {REQUESTS_PER_S} requests a second, counting "
                f"each {BYTES_PER_REQUEST // 1024} KiB as one. Slow down."
            )
        self._left, self._at_s = left, now_s
