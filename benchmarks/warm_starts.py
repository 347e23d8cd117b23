"""How much longer a start takes in a warm workspace with a 20 s `setup` than with no `setup`.

A start lasts from the request to the agent's first model call. The two repos take turns, and each
figure is the median of three, after one start that is not counted.
"""

import statistics
import time

from benchmarks.parts import figures
from benchmarks.starts import TimedRequests
from tests.harness import Shepherd, eventually

STARTS = 3


def time_starts(stage):
    warm = stage.trusted_repo("warm", {"README.md": "Hello\n"})
    stage.cli("repo-config", "setup=sleep 20", "warm_workspaces=1", cwd=warm)
    stage.model.requests = log = TimedRequests()
    seconds = {warm: [], stage.repo: []}
    for number in range(STARTS + 1):
        for repo, taken in seconds.items():
            if number and repo == warm:
                eventually(lambda: [w["state"] for w in stage.client.warm_workspaces()], ["ready"])
            prompt, began = f"Say hello, {repo.name} {number}.", time.perf_counter()
            stage.start(prompt=prompt, repo=repo)
            taken.append(eventually(lambda prompt=prompt: log.first_call(prompt)) - began)
    ready, plain = (statistics.median(taken[1:]) for taken in seconds.values())
    note = f"{ready:.2f} s against {plain:.2f} s"
    figures.record(
        "a warm start, over one with no set-up", ready - plain, "s", at_most=1, note=note
    )


if __name__ == "__main__":
    with Shepherd() as stage:
        time_starts(stage.serve())
