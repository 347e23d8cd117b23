"""Limits each kind of connection, so that hooks always get some of the 1,024 file descriptors."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from shepherd.domain.rate_limiter import TooMany
from shepherd.sidecar.peers import Peer

Use = Literal["hooks", "model calls", "connections to the web"]

# The last two take two descriptors each.
MAX_AT_ONCE: dict[Use, int] = {"hooks": 100, "model calls": 100, "connections to the web": 256}
MAX_WAITING = 150


class Connections:
    def __init__(self) -> None:
        self._idle: dict[Peer, None] = {}  # The oldest is first.
        self._in_use: Counter[Use] = Counter()

    def add(self, client: Peer) -> None:
        self._idle[client] = None
        if len(self._idle) > MAX_WAITING:
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            oldest.writer.transport.abort()  # Closing would wait for it to read its answers.

    def close(self, client: Peer) -> None:
        self._idle.pop(client, None)
        client.writer.close()

    @contextmanager
    def used(self, client: Peer, use: Use) -> Iterator[None]:
        if self._in_use[use] >= MAX_AT_ONCE[use]:
            raise TooMany(f"This agent has {MAX_AT_ONCE[use]} {use} open. Wait for some to end.")
        self._idle.pop(client, None)
        self._in_use[use] += 1
        try:
            yield
        finally:
            self._in_use[use] -= 1
            self.add(client)
