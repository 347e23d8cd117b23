"""What a sleeping session costs, and how long it takes to wake, with the real Claude Code.

A start lasts from the request until the model gets the first prompt. Waking lasts from a message to
a sleeping agent until the model gets that. The two take turns, and each figure is a median, after
one round that is not counted.
"""

import statistics
import time

import psutil

from benchmarks.parts import figures
from tests.harness import Shepherd, eventually
from tests.sessions.test_sleep import sleeps

ROUNDS = 11
SETTLE_S = 2


def until_heard(stage, action, text):
    time.sleep(SETTLE_S)
    stage.model.requests.clear()
    began = time.perf_counter()
    result = action(text)
    while not stage.model_heard(text):
        assert time.perf_counter() - began < 120
        time.sleep(0.01)
    return time.perf_counter() - began, result


def one_round(stage, number):
    """Return the seconds for a start and for waking, the memory awake, and the processes asleep."""
    start_s, session = until_heard(stage, lambda text: stage.start(prompt=text), f"Begin {number}")
    stage.reaches(session, "done/finished")
    sidecar = psutil.Process(stage.processes(session).sidecar_pid)
    processes = [sidecar, *sidecar.children(recursive=True)]
    awake_mb = sum(process.memory_full_info().pss for process in processes) / 1e6
    sleeps(stage, session)
    time.sleep(SETTLE_S)
    left = [process for process in stage.own_processes() if process.pid != stage.server.pid]
    wake_s, _ = until_heard(stage, lambda t: stage.client.send(session["id"], t), f"Go on {number}")
    eventually(lambda: stage.client.wait(session["id"])["reason"], equals="finished")
    stage.client.archive(session["id"])
    return start_s, wake_s, awake_mb, len(left)


if __name__ == "__main__":
    with Shepherd() as shepherd:
        shepherd.without_titles().serve()
        starts, wakes, sizes, counts = zip(
            *[one_round(shepherd, number) for number in range(ROUNDS + 1)][1:], strict=True
        )
    start, wake = statistics.median(starts), statistics.median(wakes)
    note = f"{statistics.median(sizes):.0f} MB (PSS) while it was awake"
    figures.record("processes of a sleeping session", max(counts), "", at_most=0, note=note)
    note = f"{wake:.2f} s against {start:.2f} s"
    figures.record("waking, over a plain start", wake / start, "times", at_most=2, note=note)
