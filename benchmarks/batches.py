"""How long a batch takes to land, and how many test runs a bad session costs it.

The tests take 5 s. Each session has added one file. The time runs from the request until the last
landing is recorded, and is the median of three. For the count of runs, the bad session takes each
of the ten places in turn, with tests that take no time.
"""

import statistics
import time

from benchmarks.parts import figures
from tests.harness import Shepherd, eventually
from tests.shipyard import Shipyard, write

SESSIONS, ROUNDS = 10, 3


def land(yard, sessions, name, bad=None):
    """Give each session a new file, land them all, and return the seconds that this took."""
    for number, session in enumerate(sessions):
        write(session, {f"{name}-{number}": "new\n"} | ({"bad": "\n"} if number == bad else {}))
    began = time.perf_counter()
    ids = [
        each["id"] for each in yard.client.land_batch([s["id"] for s in sessions], send_back=False)
    ]
    wanted = ["failed" if number == bad else "landed" for number in range(len(sessions))]
    eventually(
        lambda: [each["state"] for each in yard.client.landings() if each["id"] in ids],
        equals=wanted,
    )
    took_s = time.perf_counter() - began
    if bad is not None:
        write(sessions[bad], {"bad": None})
    return took_s


if __name__ == "__main__":
    with Shepherd() as stage:
        yard = Shipyard(stage.serve())
        sessions = [stage.reaches(stage.start(), "idle/ready") for _ in range(SESSIONS)]
        yard.configure(test="sleep 5")
        one, ten = (
            statistics.median(land(yard, some, f"{len(some)}-{n}") for n in range(ROUNDS))
            for some in (sessions[:1], sessions)
        )
        note = f"{ten:.1f} s against {one:.1f} s"
        figures.record("ten good sessions", ten / one, "times one landing", at_most=2, note=note)

        runs, counts = yard.count_runs("! test -e bad"), []
        for place in range(SESSIONS):
            before = runs()
            land(yard, sessions, f"bad-{place}", bad=place)
            counts.append(runs() - before)
        note = f"by its place: {counts}"
        figures.record("ten with one bad, the most", max(counts), "runs", at_most=9, note=note)
