"""The session list and a timeline page, with a million stored events against 100,000."""

import random
import statistics
import time
from contextlib import ExitStack
from http.client import HTTPConnection

from benchmarks.parts import figures, history
from tests.harness import Shepherd

SESSIONS, ROUNDS, PAGE = 200, 500, 200
SIZES = (1_000_000, 100_000)


class Reader:
    def __init__(self, shepherd, total):
        self.ids = [shepherd.client.create_external_session()["id"] for _ in range(SESSIONS)]
        shepherd.crash()
        history.fill(shepherd, total)
        self.client, self.each = shepherd.serve().client, total // SESSIONS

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

    def timeline_page(self):
        before = random.randint(PAGE + 1, self.each)
        path = f"/api/sessions/{random.choice(self.ids)}/events?before={before}&limit={PAGE}"
        return self.get(path, PAGE)


def main():
    random.seed(0)
    with ExitStack() as stack:
        readers = [Reader(stack.enter_context(Shepherd()).serve(), total) for total in SIZES]
        for read in (Reader.session_list, Reader.timeline_page):
            pairs = [[read(reader) for reader in readers] for _ in range(ROUNDS)]
            large, small = (statistics.median(each) * 1000 for each in zip(*pairs, strict=True))
            figures.record(
                f"{read.__name__.replace('_', ' ')}, a million events against 100,000",
                large / small,
                "times",
                at_most=1.5,
                note=f"{large:.2f} against {small:.2f} ms",
            )


if __name__ == "__main__":
    main()
