"""The time from `shepherd new` to the agent's first model call, against doing the same by hand.

By hand is `git worktree add`, and then `claude PROMPT` in a new window of a running tmux. Both
start in a repo of 2,000 files, and Shepherd's server and tmux are running already. A third way is
the request that the dashboard sends, which leaves out the CLI's own start. The three take turns,
and each figure is the median of 21, after one start that is not counted.
"""

import statistics
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

from benchmarks.parts import figures
from shepherd.system import process_tree
from tests.harness import Shepherd, eventually

FILES, STARTS = 2_000, 21
SETTLE_S = 0.5


class TimedRequests(deque):
    """The scripted model's log, which also notes when each prompt first came with the tools."""

    def __init__(self):
        super().__init__(maxlen=100)
        self.calls = []

    def append(self, request):
        if (request["body"] or {}).get("tools"):
            self.calls.append((time.perf_counter(), str(request["body"]["messages"])))
        super().append(request)

    def first_call(self, prompt):
        return next((at for at, messages in self.calls if prompt in messages), None)


def by_command(stage, repo, name, prompt):
    program = Path(sys.executable).with_name("shepherd")
    argv = [program, "new", "--name", name, prompt]
    subprocess.run(argv, cwd=repo, env=stage.env, check=True, stdout=subprocess.DEVNULL)
    return lambda: stage.client.archive(name)


def by_request(stage, repo, name, prompt):
    stage.client.create_session(repo, prompt, name=name, env=stage.env)
    return lambda: stage.client.archive(name)


def by_hand(stage, repo, name, prompt):
    folder = stage.folder / name
    stage.git(repo, "worktree", "add", "--quiet", "-b", name, str(folder))
    window = ("new-window", "-P", "-F", "#{pane_pid}", "-c", folder)
    pid = own_tmux(stage, *window, stage.env["SHEPHERD_CLAUDE"], prompt)
    return lambda: process_tree.end(int(pid), 2)


def own_tmux(stage, *args):
    argv = ["tmux", "-S", stage.folder / "by-hand.sock", "-f", "/dev/null", *args]
    return subprocess.check_output(argv, env=stage.env, text=True)


WAYS = (by_command, by_request, by_hand)


def time_starts(stage):
    files = {f"src/{n % 100}/file_{n}.py": f"VALUE = {n}\n" * 50 for n in range(FILES)}
    repo, seconds = stage.trusted_repo("large", files), {way: [] for way in WAYS}
    stage.model.requests = log = TimedRequests()
    stage.reaches(stage.start(), "idle/ready")  # It keeps Shepherd's tmux running.
    for number in range(STARTS + 1):
        for start, taken in seconds.items():
            prompt = f"Say hello, {start.__name__} {number}."
            time.sleep(SETTLE_S)
            began = time.perf_counter()
            end = start(stage, repo, f"{start.__name__}-{number}", prompt)
            taken.append(eventually(lambda prompt=prompt: log.first_call(prompt)) - began)
            end()
    command, request, hand = (statistics.median(taken[1:]) for taken in seconds.values())
    for what, median, limit in (("`shepherd new`", command, 1.5), ("a request", request, None)):
        measure = f"{what} to the first model call, against by hand"
        note = f"{median:.2f} s against {hand:.2f} s"
        figures.record(measure, median / hand, "times", at_most=limit, note=note)


if __name__ == "__main__":
    with Shepherd() as stage:
        own_tmux(stage, "new-session", "-d", "-x", "120", "-y", "40", "cat")
        try:
            time_starts(stage.serve())
        finally:
            own_tmux(stage, "kill-server")
