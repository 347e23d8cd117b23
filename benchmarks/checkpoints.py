"""What checkpoints add to a turn, and how long a rewind and a fork take, in a repo of 5,000 files.

A turn lasts from the message to the status `done`, and changes one file through Bash. It is
compared with the same turn on a server that records no checkpoints. A start, a rewind and a fork
each last from the request until the agent is ready for a prompt. The things that are compared take
turns, and each figure is a median, after one round that is not counted.

BENCH_FILES and BENCH_ROUNDS choose other sizes.
"""

import os
import statistics
import time

from benchmarks.parts import figures
from shepherd.demo.scripted_model import bash, script
from tests.harness import Shepherd

FILES = int(os.environ.get("BENCH_FILES", "5000"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "11"))
SETTLE_S = 2.5  # So that one step's snapshots do not slow the next step down.
# Python runs this before the server, whose checkpoints then never hear of a turn's end.
WITHOUT_CHECKPOINTS = """import sys
if "serve" in sys.orig_argv:
    from shepherd.checkpoints.recorder import Checkpoints
    Checkpoints._turn_closed = lambda self, event: None
"""


def prepare(stage, **env):
    files = {f"src/{n // 100}/file{n}.py": f"VALUE = {n}\n" * 20 for n in range(FILES)}
    stage.repo = stage.trusted_repo("large", files)
    stage.allow_all_commands()
    return stage.without_titles().serve(**env).reaches(stage.start(), "idle/ready")


def timed(stage, action, status):
    """``action`` returns the session that must then reach the status, from another one."""
    time.sleep(SETTLE_S)
    began, began_at = time.perf_counter(), time.time() * 1000
    session = action()
    while (now := stage.fresh(session))["statusSince"] < began_at or now["reason"] != status:
        assert time.perf_counter() - began < 120, now
        time.sleep(0.01)
    return time.perf_counter() - began, now


def turn(stage, session, number):
    def send():
        stage.client.send(session["id"], script(bash(f"echo {number} >> src/0/file0.py")))
        return session

    return timed(stage, send, "finished")[0]


def time_turns(stage, session):
    with Shepherd() as plain:
        (plain.folder / "sitecustomize.py").write_text(WITHOUT_CHECKPOINTS)
        other = prepare(plain, PYTHONPATH=str(plain.folder))
        pairs = [(turn(stage, session, n), turn(plain, other, n)) for n in range(ROUNDS + 1)]
        assert len(plain.client.checkpoints(other["id"])) == 1
    assert sum(bool(c["changes"]) for c in stage.client.checkpoints(session["id"])) == ROUNDS + 1
    recorded, bare = (statistics.median(each) * 1000 for each in zip(*pairs[1:], strict=True))
    note = f"{recorded:.0f} ms against {bare:.0f} ms"
    figures.record("what checkpoints add to a turn", recorded - bare, "ms", at_most=50, note=note)


def time_rewinds_and_forks(stage, session):
    client, seconds = stage.client, {"start": [], "rewind": [], "fork": []}
    for number in range(ROUNDS + 1):
        actions = {
            "start": stage.start,
            "rewind": lambda number=number: client.rewind(session["id"], 1 + number % 2),
            "fork": lambda: client.fork(session["id"], 2),
        }
        for name, action in actions.items():
            taken, ready = timed(stage, action, "ready")
            seconds[name].append(taken)
            if name != "rewind":
                client.archive(ready["id"])
    start = statistics.median(seconds.pop("start")[1:])
    for name, all_taken in seconds.items():
        taken = statistics.median(all_taken[1:])
        note = f"{taken:.2f} s against {start:.2f} s"
        figures.record(
            f"a {name}, over a plain start", taken / start, "times", at_most=2, note=note
        )


if __name__ == "__main__":
    with Shepherd() as shepherd:
        agent = prepare(shepherd)
        time_turns(shepherd, agent)
        time_rewinds_and_forks(shepherd, agent)
