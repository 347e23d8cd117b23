"""How much Shepherd slows down 100 tool calls by the real Claude Code.

Claude Code runs 100 `echo` commands in tmux. Each variant runs once a round, and a figure is the
median of the rounds' ratios. There are eight rounds with a model that answers at once, and two with
a model that takes 0.5 s.

With the instant model, most of the added time is Claude Code's own work for an HTTP hook, which
Shepherd cannot avoid. So that target compares Shepherd with the same hooks aimed at an empty
handler. The variant with only the eight core hooks shows the cost of `PreToolUse`, which reports
what an agent is doing now and enforces the approval of steps.
"""

import json
import statistics
import subprocess
import time
from functools import partial

from benchmarks.parts import empty_server, figures
from shepherd.demo.scripted_model import bash, script
from shepherd.providers.claude.command import TESTED_VERSION
from shepherd.providers.claude.overlay import build_hooks_fragment, build_overlay
from shepherd.providers.programs import parse_version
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


def with_empty_handler(build, shepherd, name, pace_s):
    """Hooks that an empty handler answers: what Claude Code itself spends on them."""
    with empty_server.running(status=204) as url:
        settings = json.dumps(build(base_url=url, session_id=name, token=None))
        return alone(shepherd, name, pace_s, ["--settings", settings])


def time_rounds(shepherd, variants, rounds, pace_s):
    """Return each variant's times. Each round runs all of them, starting with a different one."""
    names, times = list(variants), {name: [] for name in variants}
    for number in range(rounds):
        for turn in range(len(names)):
            name = names[(number + turn) % len(names)]
            times[name].append(variants[name](shepherd, f"{pace_s}-{number}-{turn}", pace_s))
    return times


def record_ratio(times, name, baseline, model, at_most=None):
    ratio = statistics.median(a / b for a, b in zip(times[name], times[baseline], strict=True))
    note = (
        f"{statistics.median(times[name]):.2f} against {statistics.median(times[baseline]):.2f} s"
    )
    measure = f"100 tool calls, {model}: {name} against {baseline}"
    figures.record(measure, ratio, "times", at_most=at_most, note=note)


def main():
    all_hooks, core_hooks = "all hooks to an empty handler", "core hooks to an empty handler"
    variants = {"no hooks": alone, "Shepherd": supervised}
    empty_handlers = {
        all_hooks: partial(with_empty_handler, OVERLAY),
        core_hooks: partial(with_empty_handler, fragment),
    }
    with Shepherd() as shepherd:
        shepherd.allow_all_commands()
        times = time_rounds(shepherd, variants | empty_handlers, ROUNDS, 0)
        record_ratio(times, "Shepherd", all_hooks, "instant model", at_most=1.1)
        for name in ("Shepherd", *empty_handlers):
            record_ratio(times, name, "no hooks", "instant model")
        times = time_rounds(shepherd, variants, PACED_ROUNDS, PACE_S)
        record_ratio(times, "Shepherd", "no hooks", f"{PACE_S} s model", at_most=1.05)


if __name__ == "__main__":
    main()
