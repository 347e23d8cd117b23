"""Diffs and collision warnings on a 50,000-file repo, with the real Claude Code as the agents.

- Diff: the median of 15 calls of the diff route, each after 20 edits and a new file, against `git
  status` and `git diff` in the same workspace.

- New collision: 20 agents each edit their own part of one file every 5 s. Ten times, the benchmark
  edits another agent's line in one workspace and posts the hook. The time runs until the event
  stream reports the collision.

- No changes: the number of git calls in 10 s, with 20 idle sessions and ten collisions.
"""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks.parts import figures
from shepherd.demo.scripted_model import bash, script
from shepherd.system.process_tree import end
from tests.harness import Shepherd, eventually

FILES, SESSIONS, DIFFS, COLLISIONS = 50_000, 20, 15, 10
LINES = "".join(f"line {number}\n" for number in range(1_000))


def make_repo(shepherd):
    files = {f"pkg{n % 50}/mod{n % 1_000}/file{n}.py": f"value = {n}\n" * 20 for n in range(FILES)}
    shepherd.git(shepherd.repo, "config", "--global", "gc.auto", "0")  # Or one starts unasked.
    repo = shepherd.trusted_repo("large", files | {"shared.txt": LINES})
    shepherd.git(repo, "gc", "--quiet")
    return repo


def timed(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def diffs(shepherd, repo, profile):
    session = shepherd.start_in(profile, repo=repo)
    shepherd.reaches(session, "idle/ready")
    folder, ours, gits = Path(session["worktreePath"]), [], []

    def with_git():
        for command in ("status", "diff"):
            subprocess.run(
                ["git", command], cwd=folder, env=shepherd.env, capture_output=True, check=True
            )

    with_git()
    for round_number in range(DIFFS):  # Each has new changes, so nothing is cached.
        for n in range(20):
            (folder / f"pkg{n}/mod{n}/file{n}.py").write_text(f"value = {round_number}\n" * 21)
        (folder / f"new{round_number}.py").write_text("new\n")
        ours.append(timed(lambda: shepherd.client.diff(session["id"])))
        gits.append(timed(with_git))
    note = f"{median(ours):.0f} ms against {median(gits):.0f} ms"
    ratio = median(ours) / median(gits)
    figures.record(f"a diff, {profile}", ratio, "times status and diff", at_most=2, note=note)
    shepherd.client.archive(session["id"])


def count_git_calls(shepherd):
    """Put a git on the server's PATH that notes each call."""
    folder, calls = shepherd.folder / "counting", shepherd.folder / "git-calls"
    folder.mkdir()
    real = subprocess.check_output(["sh", "-c", "command -v git"], env=shepherd.env, text=True)
    (folder / "git").write_text(f'#!/bin/sh\necho >> {calls}\nexec {real.strip()} "$@"\n')
    (folder / "git").chmod(0o755)
    calls.touch()
    end(shepherd.server.pid, 5)
    shepherd.serve(PATH=f"{folder}{os.pathsep}{shepherd.env['PATH']}")
    return lambda: calls.stat().st_size


def collisions(shepherd, repo):
    def edit(line, words):
        return bash(f"sed -i '{line}s/.*/{words}/' shared.txt")

    sessions = [shepherd.start(repo=repo) for _ in range(SESSIONS)]
    for session in sessions:
        shepherd.reaches(session, "idle/ready")
        shepherd.git(Path(session["worktreePath"]), "status")
    # Each edits its own part of one file every five seconds, so every pair must be tried.
    for n, session in enumerate(sessions):
        steps = [{**edit(10 + 40 * n, f"edit {k}"), "sleep": 5} for k in range(12)]
        shepherd.client.send(session["id"], script(*steps))
    eventually(lambda: all(s["changedFiles"] for s in shepherd.client.sessions()))
    took_ms = []
    with shepherd.client.events() as stream:
        for n in range(COLLISIONS):
            one, other = sessions[2 * n], sessions[2 * n + 1]
            pair = sorted((one["id"], other["id"]))
            path = Path(one["worktreePath"], "shared.txt")
            # The edit and its hook come from here, so that the clock starts at a known time.
            began = time.perf_counter()
            subprocess.run(["sed", "-i", f"{10 + 40 * (2 * n + 1)}s/.*/mine/", path], check=True)
            call = {"tool_name": "Edit", "tool_use_id": f"edit-{n}", "tool_input": {}}
            shepherd.post_hook(one, "PostToolUse", session_id=one["claudeSessionId"], **call)
            while True:
                frame = stream.next(60)
                if frame["event"] == "collisions:update" and any(
                    collision["sessionIds"] == pair for collision in frame["data"]
                ):
                    break
            took_ms.append((time.perf_counter() - began) * 1000)
    working = sum(s["status"] == "running" for s in shepherd.client.sessions())
    note = f"median {median(took_ms) / 1000:.1f} s, with {working} agents still at work"
    figures.record("a new collision, the slowest", max(took_ms) / 1000, "s", at_most=5, note=note)
    eventually(
        lambda: all(s["status"] == "done" for s in shepherd.client.sessions()), timeout_s=180
    )
    calls = count_git_calls(shepherd)
    eventually(lambda: len(shepherd.client.collisions()) >= COLLISIONS)
    before = calls()
    time.sleep(10)
    figures.record("git calls in 10 s, with nothing changed", calls() - before, "", at_most=0)


def main():
    with Shepherd() as shepherd:
        shepherd.allow_all_commands()
        repo = make_repo(shepherd)
        shepherd.serve()
        for profile in ("trusted", "autonomous"):
            diffs(shepherd, repo, profile)
        collisions(shepherd, repo)


if __name__ == "__main__":
    main()
