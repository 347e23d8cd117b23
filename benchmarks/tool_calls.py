"""100 tool calls by the real Claude Code under Shepherd, against the same with no Shepherd."""

import json
import statistics
import subprocess
import time
from functools import partial

from benchmarks.parts import empty_server, figures
from shepherd.demo.scripted_model import bash, script
from shepherd.providers.claude.command import TESTED_VERSION, parse_version
from shepherd.providers.claude.overlay import build_hooks_fragment, build_overlay
from tests.harness import Shepherd, eventually

CALLS = 100
ROUNDS, PACED_ROUNDS, PACE_S = 8, 2, 0.5
OVERLAY = partial(build_overlay, version=parse_version(TESTED_VERSION))


def fragment(**where):
    return {"hooks": build_hooks_fragment(**where)}


def steps(shepherd, name, pace_s):
    """Marks before the first call and after the last leave the agent's start out of the time."""
    began, ended = (shepherd.folder / "tmp" / f"{name}-{mark}" for mark in ("began", "ended"))
    commands = [f"touch {began}", *(f"echo {n}" for n in range(CALLS - 1)), f"touch {ended}"]
    pace = {"sleep": pace_s} if pace_s else {}
    return [bash(command) | pace for command in commands], began, ended


def seconds_between(began, ended):
    deadline = time.monotonic() + 300
    while not ended.exists():
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return ended.stat().st_mtime - began.stat().st_mtime


def supervised(shepherd, name, pace_s):
    calls, *marks = steps(shepherd, name, pace_s)
    session = shepherd.serve().start(*calls)
    seconds = seconds_between(*marks)
    eventually(lambda: len(shepherd.events(session, "PostToolUse")), equals=CALLS + 1)
    shepherd.client.archive(session["id"])
    shepherd.crash()
    return seconds


def alone(shepherd, name, pace_s, flags=()):
    calls, *marks = steps(shepherd, name, pace_s)
    tmux = ["tmux", "-S", shepherd.folder / "alone.sock", "-f", "/dev/null"]
    claude = [shepherd.env["SHEPHERD_CLAUDE"], *flags, "--permission-mode", "manual"]
    pane = ["new-session", "-d", "-x", "120", "-y", "40", "--", *claude, f"Go. {script(*calls)}"]
    env = shepherd.env | {"COLORTERM": "truecolor"}
    subprocess.run([*tmux, *pane], env=env, cwd=shepherd.repo, check=True)
    try:
        return seconds_between(*marks)
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)
        eventually(shepherd.own_processes, equals=[])


def into_nothing(build, shepherd, name, pace_s):
    """Hooks that an empty handler answers: what Claude Code itself spends on them."""
    with empty_server.running(status=204) as url:
        settings = json.dumps(build(base_url=url, session_id=name, token=None))
        return alone(shepherd, name, pace_s, ["--settings", settings])


def compare(shepherd, ways, rounds, pace_s, setting):
    """Each round runs every way, and begins with another. The first way has the target."""
    order, times = [None, *ways], {words: [] for words in (None, *ways)}
    for number in range(rounds):
        for turn in range(len(order)):
            words = order[(number + turn) % len(order)]
            run = ways.get(words, alone)
            times[words].append(run(shepherd, f"{pace_s}-{number}-{turn}", pace_s))
    for words, run in ways.items():
        ratio = statistics.median(a / b for a, b in zip(times[words], times[None], strict=True))
        ours, bare = statistics.median(times[words]), statistics.median(times[None])
        figures.record(
            f"100 tool calls {words}, {setting}, against no hooks",
            ratio,
            "times",
            at_most=1.05 if run is supervised else None,
            note=f"{ours:.2f} against {bare:.2f} s",
        )


def main():
    ours = {"under Shepherd": supervised}
    floors = {
        "with its hooks into nothing": partial(into_nothing, OVERLAY),
        "with only the eight core hooks into nothing": partial(into_nothing, fragment),
    }
    with Shepherd() as shepherd:
        shepherd.allow_all_commands()
        compare(shepherd, ours | floors, ROUNDS, 0, "an instant model")
        compare(shepherd, ours, PACED_ROUNDS, PACE_S, f"a model that takes {PACE_S} s")


if __name__ == "__main__":
    main()
