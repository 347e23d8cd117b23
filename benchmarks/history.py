"""The session list and a timeline page, with a million stored events against 100,000.

Two servers have 200 sessions each, whose events are interleaved in the database file. A figure is
the median of 200 requests, and a page has 200 events. Each page is read once after the file has
been dropped from the system's cache, and then again from the cache.
"""

import os
import random
import statistics
import time
from contextlib import ExitStack
from http.client import HTTPConnection

from benchmarks.parts import figures, history
from tests.harness import Shepherd

SESSIONS, ROUNDS, PAGE = 200, 200, 200
SIZES = (1_000_000, 100_000)


class Reader:
    def __init__(self, shepherd, total):
        self.ids = [shepherd.client.create_external_session()["id"] for _ in range(SESSIONS)]
        shepherd.crash()
        history.fill(shepherd, total)
        self.client, self.each = shepherd.serve().client, total // SESSIONS
        self.database = shepherd.home.database

    def get(self, path, rows):
        connection = HTTPConnection(self.client.url.removeprefix("http://"))
        began = time.perf_counter()
        connection.request("GET", path, headers=self.client.headers)
        body = connection.getresponse().read()
        seconds = time.perf_counter() - began
        connection.close()
        assert body.count(b'"receivedAt"') + body.count(b'"statusSince"') == rows
        return seconds

    def session_list(self):
        return self.get("/api/sessions", SESSIONS)

    def page_from_disk(self):
        """Left alone, the system keeps the smaller file in memory and not the larger."""
        with self.database.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        before = random.randint(PAGE + 1, self.each)
        self.path = f"/api/sessions/{random.choice(self.ids)}/events?before={before}&limit={PAGE}"
        return self.get(self.path, PAGE)

    def times(self):
        return self.session_list(), self.page_from_disk(), self.get(self.path, PAGE)


def main():
    random.seed(0)
    with ExitStack() as stack:
        readers = [Reader(stack.enter_context(Shepherd()).serve(), total) for total in SIZES]
        rounds = [[reader.times() for reader in readers] for _ in range(ROUNDS)]
    for n, what in enumerate(("session list", "timeline page from disk", "timeline page, cached")):
        large, small = (statistics.median(pair[k][n] for pair in rounds) * 1000 for k in (0, 1))
        figures.record(
            f"{what}, a million events against 100,000",
            large / small,
            "times",
            at_most=1.5,
            note=f"{large:.2f} against {small:.2f} ms",
        )


if __name__ == "__main__":
    main()
