"""100 tool calls by the real Claude Code under Shepherd, against the same with no Shepherd."""

import json
import statistics
import subprocess
import time

from benchmarks.parts import empty_server, figures
from shepherd.claude.command import TESTED_VERSION, parse_version
from shepherd.claude.overlay import build_overlay
from shepherd.demo.scripted_model import bash, script
from tests.harness import Shepherd, eventually

ROUNDS, CALLS = 6, 100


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


def alone(shepherd, name, flags=()):
    calls, *marks = steps(shepherd, name)
    tmux = ["tmux", "-S", shepherd.folder / "alone.sock", "-f", "/dev/null"]
    claude = [
        shepherd.env["SHEPHERD_CLAUDE"],
        *flags,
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


def with_empty_hooks(shepherd, name):
    """The same hooks, answered by an empty handler: what Claude Code itself spends on them."""
    with empty_server.running() as url:
        version = parse_version(TESTED_VERSION)
        overlay = build_overlay(base_url=url, session_id=name, token=None, version=version)
        return alone(shepherd, name, ["--settings", json.dumps(overlay)])


def main():
    ways = [supervised, alone, with_empty_hooks]
    times = {way: [] for way in ways}
    with Shepherd() as shepherd:
        shepherd.allow_all_commands()
        for number in range(ROUNDS):
            for way in (ways * 2)[number % 3 :][:3]:
                times[way].append(way(shepherd, f"{way.__name__}-{number}"))
    ours = statistics.median(times[supervised])
    for way, words, target in ((alone, "no hooks", 1.05), (with_empty_hooks, "empty hooks", None)):
        theirs = statistics.median(times[way])
        note = f"{ours:.2f} against {theirs:.2f} s"
        measure = f"100 tool calls, against the same with {words}"
        figures.record(measure, ours / theirs, "times", at_most=target, note=note)


if __name__ == "__main__":
    main()
