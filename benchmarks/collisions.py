"""What a commit to the base costs when 30 or 300 ended sessions have all changed one line.

One client calls the API without pause while the user commits to the base. The commit changes
another file, another line of the sessions' file, or their line. Git calls and CPU time are counted
in separate runs with 30 and with 300 sessions, to show that the work grows no faster than the
number of sessions.
"""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil

from benchmarks.parts import figures
from benchmarks.parts.callers import longest_call_ms
from benchmarks.parts.stand_ins import cpu_s
from shepherd.providers.claude.command import TESTED_VERSION
from tests.harness import Shepherd, eventually
from tests.shipyard import LINES, Shipyard, write

FEW, MANY = 30, 300
QUIET_S = 4  # The server looks at the base every two seconds.
# Each commit changes a line of a file. The sessions have changed line 3 of app.py.
COMMITS = {
    "a commit to another file": ("other.py", 3),
    "a commit to another line of their file": ("app.py", 30),
    "a commit to their line": ("app.py", 3),
}


class Work(NamedTuple):
    git_calls: int
    merges: int
    cpu_s: float


class Bench(Shepherd):
    """Its agents exit at once, and its git counts its calls and the merges that it is asked for."""

    def __init__(self):
        super().__init__()
        tools = self.folder / "bin"
        self.calls, self.merges = self.folder / "git-calls", self.folder / "git-merges"
        git = shutil.which("git", path=self.env["PATH"])
        write(self.folder, {
            "git-calls": "",
            "git-merges": "",
            "bin/claude": f'#!/bin/sh\necho "{TESTED_VERSION} (Claude Code)"\n',
            "bin/git": f'#!/bin/sh\necho >> {self.calls}\ncase "$*" in *merge-tree*--stdin*)\n'
            f'tee -a {self.merges} | {git} "$@"; exit;; esac\nexec {git} "$@"\n',
        })  # fmt: skip
        for program in tools.iterdir():
            program.chmod(0o755)
        self.env["SHEPHERD_CLAUDE"] = str(tools / "claude")
        self.env["PATH"] = f"{tools}{os.pathsep}{self.env['PATH']}"
        self.yard, self.commits = Shipyard(self), 0
        self.yard.commit({"app.py": LINES, "other.py": LINES})

    def add_sessions(self, count):
        def add(number):
            session = self.start(name=f"agent-{number}")
            write(session, {"app.py": LINES.replace("line 3\n", f"agent {number}\n")})
            self.client.snapshot(session["id"])
            self.reaches(session, "done/exited")
            return session["id"]

        with ThreadPoolExecutor(4) as pool:
            self.ids = sorted(pool.map(add, range(count)))

    def commit(self, path, line):
        self.commits += 1
        lines = (self.repo / path).read_text().splitlines(keepends=True)
        lines[line - 1] = f"commit {self.commits}\n"
        self.yard.commit({path: "".join(lines)})

    def quiet_since(self, began):
        """Return a test of whether git has been left alone for a while."""
        return lambda: time.time() - max(began, self.calls.stat().st_mtime) > QUIET_S

    def work_so_far(self):
        merges = self.merges.read_bytes().count(b"\n")
        return Work(self.calls.stat().st_size, merges, cpu_s(psutil.Process(self.server.pid)))

    def work_of(self, action):
        eventually(self.quiet_since(0), timeout_s=900)
        server, before = self.server, self.work_so_far()
        action()
        eventually(self.quiet_since(time.time()), timeout_s=900)
        before = before if self.server is server else before._replace(cpu_s=0)
        return Work(*(now - then for now, then in zip(self.work_so_far(), before, strict=True)))

    def check_collisions(self, with_base):
        alone = [[session_id] for session_id in self.ids] if with_base else []
        found = [collision["sessionIds"] for collision in self.client.collisions()]
        assert found == sorted([self.ids, *alone]), f"{len(found)} collisions"


def measure(count):
    """Return the work for each event. It is counted while no API calls add to it."""
    with Bench() as bench:
        bench.serve().add_sessions(count)
        work = {"a restart": bench.work_of(lambda: (bench.crash(), bench.serve()))}
        bench.check_collisions(with_base=False)
        for name, edit in COMMITS.items():
            work[name] = bench.work_of(lambda edit=edit: bench.commit(*edit))
            bench.check_collisions(with_base=edit == ("app.py", 3))
            if count == MANY:
                bench.commit(*edit)
                longest_ms, calls = longest_call_ms(bench, bench.quiet_since(time.time()))
                measured = f"the longest API call after {name}, {count} sessions"
                figures.record(measured, longest_ms, "ms", at_most=250, note=f"of {calls:,}")
        return work


def main():
    few, many = measure(FEW), measure(MANY)
    for name in few:
        for unit, little, much in zip(
            ("git calls", "merges", "CPU seconds"), few[name], many[name], strict=True
        ):
            measured = f"{unit} for {name}, {MANY} sessions against {FEW}"
            note = f"{much:,.6g} against {little:,.6g}"
            ratio = much / little if little else much  # No work may stay no work.
            figures.record(measured, ratio, "times", at_most=11, note=note)


if __name__ == "__main__":
    main()
