"""200 agents in real tmux panes behind real sidecars: working, idle, and across a restart.

The agents are light stand-ins for Claude Code. One turn of the real Claude Code is recorded at the
start: eight tool calls, whose hooks have about 1.1 KB each. A stand-in replays that turn at one
hook a second, and keeps a screen, a status file and a transcript up to date. It changes no files,
so automatic snapshots find nothing new.

- Hook to event stream: measured for 40 s, from just before a stand-in's POST until a WebSocket
  client has the frame. The server's CPU time meanwhile includes its git commands. That time
  holds each session's first snapshot and checkpoint, so the next 40 s are measured too.

- Flood: one agent posts on 32 connections for 15 s, through its burst allowance and into 429s. One
  viewer times the other 199 agents. wrk runs on the same cores.

- Idle: CPU time over one minute, starting 15 s after the last turn.

- `shepherd ls`: the median of 40 runs, against starting Python and doing nothing.

- Restart: five times, from starting the process until `GET /api/sessions` is right about every
  agent. While the server is down, 20 agents begin a turn, 20 end one, and one is killed.
"""

import os
import pty
import signal
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.parts import figures, history, viewers, wrk
from benchmarks.parts.stand_in import REST, WORK
from benchmarks.parts.stand_ins import StandIns, cpu_s, hook_address
from tests.harness import eventually

AGENTS, VIEWERS, STORED_EVENTS = 200, 10, 1_000_000
WORK_S, FLOOD_S, REST_S, RESTARTS, LISTINGS = 40, 15, 60, 5, 40
SETTLE_S = 15


def tell(shepherd, sessions, order):
    for session in sessions:
        shepherd.agent(session).send_signal(order)


def at_work(shepherd, sessions):
    tell(shepherd, sessions, WORK)
    time.sleep(5)
    server = psutil.Process(shepherd.server.pid)

    def measure():
        before, began = cpu_s(server), time.monotonic()
        delays = viewers.delays(shepherd.client, VIEWERS, WORK_S)
        assert len(delays) > 0.9 * AGENTS * VIEWERS * WORK_S
        return delays, (cpu_s(server) - before) / (time.monotonic() - began) * 100

    delays, share = measure()
    figures.record_p99("hook to event stream, 200 agents at work, 10 viewers", delays, 25)
    figures.record("the server and its git commands meanwhile", share, "% of a core", at_most=30)
    delays, share = measure()
    figures.record_p99("the same once each agent has a checkpoint", delays)
    figures.record("the server and its git commands then", share, "% of a core")
    figures.record("server memory (RSS)", server.memory_info().rss / 1e6, "MB", at_most=100)
    pss = max(shepherd.sidecar(session).memory_full_info().pss for session in sessions)
    figures.record("sidecar memory, the largest of 200 (PSS)", pss / 1e6, "MB", at_most=20)


def beside_a_flood(shepherd, sessions):
    """One agent posts as fast as it can. The times are the other agents'."""
    flooder = sessions[0]
    tell(shepherd, [flooder], REST)
    sidecar_url, token = hook_address(shepherd, flooder)
    conversation = shepherd.fresh(flooder)["claudeSessionId"]
    requests = wrk.write_requests(
        shepherd.folder / "flood", [flooder["id"]], session_id=conversation
    )
    for name, url in (
        ("the ingress", shepherd.home.address().ingress_url),
        ("its sidecar", sidecar_url),
    ):
        flood = wrk.start(url, token, requests, FLOOD_S)
        delays = viewers.delays(shepherd.client, 1, FLOOD_S)
        assert wrk.finish(flood).refused
        figures.record_p99(f"hook to event stream, while one agent floods {name}", delays)
    tell(shepherd, [flooder], WORK)
    time.sleep(3)


def at_rest(shepherd, sessions):
    tell(shepherd, sessions, REST)
    shepherd.all_reach("done/finished")
    time.sleep(SETTLE_S)
    parts = {
        "server": [psutil.Process(shepherd.server.pid)],
        "tmux": [psutil.Process(int(shepherd.tmux("display-message", "-p", "#{pid}")))],
        "sidecars": [shepherd.sidecar(session) for session in sessions],
    }
    before = {name: sum(map(cpu_s, each)) for name, each in parts.items()}
    time.sleep(REST_S)
    shares = {n: (sum(map(cpu_s, each)) - before[n]) / REST_S * 100 for n, each in parts.items()}
    note = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
    measure = "200 idle agents: server, tmux and sidecars"
    figures.record(measure, sum(shares.values()), "% of a core", at_most=3, note=note)


def listing(shepherd):
    def run(argv, *, on_terminal=False):
        ours, theirs = pty.openpty() if on_terminal else os.pipe()
        began, printed = time.perf_counter(), b""
        with subprocess.Popen(argv, env=shepherd.env, stdout=theirs), suppress(OSError):
            os.close(theirs)
            while data := os.read(ours, 65_536):
                printed += data
        seconds = time.perf_counter() - began
        os.close(ours)
        assert printed.count(b"agent-") == (AGENTS if argv == ls else 0)
        return seconds

    ls = [Path(sys.executable).with_name("shepherd"), "ls"]
    rounds = [
        (run([sys.executable, "-c", "pass"]), run(ls), run(ls, on_terminal=True))
        for _ in range(LISTINGS)
    ]
    bare, *taken = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
    for where, ms in zip(("a pipe", "a terminal"), taken, strict=True):
        measure = f"`shepherd ls` of 200 to {where}, against `python -c pass`"
        note = f"{ms:.0f} against {bare:.1f} ms"
        figures.record(measure, ms / bare, "times", note=note)


def restarts(shepherd, sessions):
    """Each time, while the server is down, some agents begin a turn, some end one, and one dies."""
    shepherd.crash()
    history.fill(shepherd, STORED_EVENTS)
    truth = dict.fromkeys((session["id"] for session in sessions), "done/finished")
    times, busy = [], []
    for number in range(RESTARTS):
        tell(shepherd, busy, REST)
        truth |= {session["id"]: "done/finished" for session in busy}
        busy, dead = sessions[20 * number :][:20], sessions[-1 - number]
        tell(shepherd, busy, WORK)
        truth |= {session["id"]: "running/working" for session in busy}
        tell(shepherd, [dead], signal.SIGKILL)
        truth[dead["id"]] = "done/exited"
        time.sleep(3)
        began = time.perf_counter()
        shepherd.serve()
        eventually(shepherd.statuses, equals=truth)
        times.append(time.perf_counter() - began)
        time.sleep(2)
        shepherd.crash()
    measure = "restart to true status, 200 agents and a million events"
    note = f"the slowest of {RESTARTS}; median {statistics.median(times):.2f} s"
    figures.record(measure, max(times), "s", at_most=2, note=note)


def main():
    with StandIns() as shepherd:
        sessions = shepherd.serve().start_many(AGENTS)
        at_work(shepherd, sessions)
        beside_a_flood(shepherd, sessions)
        at_rest(shepherd, sessions)
        listing(shepherd)
        restarts(shepherd, sessions)


if __name__ == "__main__":
    main()
