"""100 tool calls by the real Claude Code under Shepherd, against the same with no Shepherd."""

import statistics
import subprocess
import time

from benchmarks.parts import figures
from shepherd.demo.scripted_model import bash, script
from tests.harness import Shepherd, eventually

ROUNDS, CALLS = 7, 100


def steps(shepherd, name):
    """Marks before the first call and after the last leave the agent's start out of the time."""
    calls = [bash(f"echo {number}") for number in range(CALLS - 1)]
    began, ended = (shepherd.folder / "tmp" / f"{name}-{mark}" for mark in ("began", "ended"))
    return [bash(f"touch {began}"), *calls, bash(f"touch {ended}")], began, ended


def seconds_between(began, ended):
    deadline = time.monotonic() + 300
    while not ended.exists():
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return ended.stat().st_mtime - began.stat().st_mtime


def supervised(shepherd, name):
    calls, *marks = steps(shepherd, name)
    session = shepherd.serve().start(*calls)
    seconds = seconds_between(*marks)
    eventually(lambda: len(shepherd.events(session, "PostToolUse")), equals=CALLS + 1)
    shepherd.client.archive(session["id"])
    shepherd.crash()
    return seconds


def alone(shepherd, name):
    calls, *marks = steps(shepherd, name)
    tmux = ["tmux", "-S", shepherd.folder / "alone.sock", "-f", "/dev/null"]
    claude = [
        shepherd.env["SHEPHERD_CLAUDE"],
        "--permission-mode",
        "manual",
        f"Go. {script(*calls)}",
    ]
    pane = ["new-session", "-d", "-x", "120", "-y", "40", "--"]
    env = shepherd.env | {"COLORTERM": "truecolor"}
    subprocess.run([*tmux, *pane, *claude], env=env, cwd=shepherd.repo, check=True)
    try:
        return seconds_between(*marks)
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)
        eventually(shepherd.own_processes, equals=[])


def main():
    times = {supervised: [], alone: []}
    with Shepherd() as shepherd:
        shepherd.allow_all_commands()
        for number in range(ROUNDS):
            for way in list(times)[:: 1 if number % 2 else -1]:
                times[way].append(way(shepherd, f"{way.__name__}-{number}"))
    with_it, without = map(statistics.median, times.values())
    spread = " and ".join(f"{min(each):.1f} to {max(each):.1f} s" for each in times.values())
    figures.record(
        "100 tool calls, against the same with no hooks",
        with_it / without,
        "times",
        at_most=1.05,
        note=f"{with_it:.2f} against {without:.2f} s; {spread}",
    )


if __name__ == "__main__":
    main()
