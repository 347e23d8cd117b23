"""A token bucket that limits the requests and bytes that one agent may send."""

from shepherd.domain.errors import ShepherdError

_MIB = 1024 * 1024

REQUESTS_PER_S = 500
BURST = 2_500  # A burst is served at full speed, so it slows the other agents while it lasts.
WEB_BURST = 20_000  # A package manager may ask for thousands of files at once.
BYTES_PER_S = 16 * _MIB
BURST_BYTES = 640 * _MIB
# The connection pauses this long, because refusing at full speed would use a whole core.
PAUSE_AFTER_REFUSAL_S = 0.05
MAX_SUBAGENTS = 500
TOO_MANY_SUBAGENTS = f"This session already runs {MAX_SUBAGENTS} sub-agents. Wait for some to end."


class TooMany(ShepherdError):
    status = 429


class RateLimiter:
    def __init__(self, burst: int = BURST) -> None:
        self._burst, self._at_s = burst, 0.0
        self._requests, self._bytes = float(burst), float(BURST_BYTES)

    def spend(self, now_s: float, size_bytes: int = 0) -> None:
        """Count a request, or raise TooMany. A refused request is not counted."""
        since_s = now_s - self._at_s
        requests = min(self._requests + since_s * REQUESTS_PER_S, self._burst) - 1
        room = min(self._bytes + since_s * BYTES_PER_S, BURST_BYTES) - size_bytes
        if requests < 0 or room < 0:
            most = f"{REQUESTS_PER_S} requests" if requests < 0 else f"{BYTES_PER_S // _MIB} MiB"
            raise TooMany(f"This session has sent more than {most} a second. Slow down.")
        self._requests, self._bytes, self._at_s = requests, room, now_s
