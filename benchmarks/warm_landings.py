"""How long a landing takes with and without a saved set-up.

`setup` waits for 20 s and writes 2,000 files of 10 KB. Each figure is the median of three
landings, after one that is not counted. The landings with no saved set-up come first.
"""

import statistics
import time

from benchmarks.parts import figures
from tests.harness import Shepherd
from tests.shipyard import Shipyard, write

LANDINGS = 3
SETUP = "sleep 20; mkdir deps; head -c 20000000 /dev/zero | split -a 4 -b 10000 - deps/"


def time_landings(stage, profile, warm_workspaces):
    repo = stage.trusted_repo(f"{profile}-{warm_workspaces}", {".gitignore": "deps\n"})
    yard, session = Shipyard(stage, repo), stage.start_in(profile, repo=repo)
    stage.reaches(session, "idle/ready")
    yard.configure(setup=SETUP, test="test -e deps/aaaa", warmWorkspaces=warm_workspaces)
    seconds = []
    for number in range(LANDINGS + 1):
        write(session, {f"{number}.txt": "new\n"})
        began = time.perf_counter()
        yard.land(session)
        seconds.append(time.perf_counter() - began)
    return seconds[0], statistics.median(seconds[1:])


if __name__ == "__main__":
    with Shepherd() as stage:
        stage.serve()
        for profile in ("trusted", "autonomous"):
            (_, cold), (first, warm) = (time_landings(stage, profile, count) for count in (0, 1))
            note = f"{cold:.1f} s without one, and {first:.1f} s for the landing that saves it"
            figures.record(f"a landing with a saved set-up, {profile}", warm, "s", note=note)
