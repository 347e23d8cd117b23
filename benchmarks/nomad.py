"""A session on a real Nomad's node against a local one, in the lab that the tests use.

Nomad runs with ACLs and TLS in network namespaces on the same machine, so no figure includes
network delay. The repo has 5,000 files, and the agents are `autonomous`.

- Start: the median of nine with a warm cache, from the request to `running/working`.

- Echo: measured through the terminal WebSocket, as in `dashboard`.

- Snapshot: the CPU time of the server and its git commands, for one changed file.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.dashboard import attached_by_socket, echoes
from benchmarks.parts import figures
from benchmarks.parts.stand_ins import cpu_s
from shepherd.demo.scripted_model import bash
from tests.cluster.lab import Lab, in_namespaces, is_inside
from tests.harness import ROOT, Shepherd, eventually

FILES, STARTS, ECHO_BLOCKS, SNAPSHOTS = 5_000, 9, 4, 30
HOSTS = {"local": {}, "nomad": {"host": "nomad", "constraints": ["meta.number = 1"]}}


def start(shepherd, repo, options):
    """Return the seconds from the request until the agent has taken its prompt."""
    with shepherd.client.events() as stream:
        began = time.perf_counter()
        session = shepherd.start_in("autonomous", bash("true"), repo=repo, **options)
        while True:
            frame = stream.next(120)
            if frame["event"] == "session:status" and frame["data"]["reason"] == "working":
                return session, time.perf_counter() - began


def starts(lab, repo):
    shepherd, seconds = lab.shepherd, {host: [] for host in HOSTS}
    for _ in range(STARTS + 1):
        for host, options in HOSTS.items():
            session, took = start(shepherd, repo, options)
            seconds[host].append(took)
            shepherd.reaches(session, "done/finished")
            shepherd.client.archive(session["id"])
            eventually(lambda: lab.call("GET", "/jobs"), equals=[])
    here, there = (statistics.median(taken[1:]) for taken in seconds.values())
    note = f"{there:.2f} s against {here:.2f} s; {seconds['nomad'][0]:.2f} s with a cold cache"
    figures.record("a remote start, beyond a local one", there - here, "s", at_most=2, note=note)


def compare_echoes(shepherd, sessions, program):
    seconds = {host: [] for host in sessions}
    for _ in range(ECHO_BLOCKS):
        for host, session in sessions.items():
            with attached_by_socket(shepherd, session) as viewer:
                seconds[host] += echoes(viewer)
    here, there = (statistics.median(taken) * 1000 for taken in seconds.values())
    note = f"p50 {there:.2f} ms against {here:.2f} ms"
    figures.record(
        f"remote echo from {program}", there / here, "times the local", at_most=3, note=note
    )


def snapshots(shepherd, session):
    server = psutil.Process(shepherd.server.pid)
    before = cpu_s(server)
    for number in range(SNAPSHOTS):
        Path(shepherd.fresh(session)["worktreePath"], "changed.txt").write_text(f"{number}\n")
        shepherd.client.snapshot(session["id"])
    spent_ms = (cpu_s(server) - before) / SNAPSHOTS * 1000
    figures.record("a snapshot from a node, on the server and its git", spent_ms, "ms of CPU")


def in_the_lab():
    with Shepherd() as shepherd:
        lab, files = Lab(shepherd), {f"d{n % 50}/f{n}.py": f"x = {n}\n" for n in range(FILES)}
        repo = shepherd.serve().trusted_repo("large", files)
        lab.wait_for_nodes()
        starts(lab, repo)
        sessions = {host: start(shepherd, repo, options)[0] for host, options in HOSTS.items()}
        for session in sessions.values():
            shepherd.reaches(session, "done/finished")
        snapshots(shepherd, sessions["nomad"])
        compare_echoes(shepherd, sessions, "Claude Code")
        [on_node] = lab.nodes["node1"].workspaces()
        for session, home in zip(
            sessions.values(), (shepherd.home.path, on_node / "state"), strict=True
        ):
            argv = ["tmux", "-S", "tmux.sock", "new-window", "-t", session["id"], "cat"]
            subprocess.run(argv, cwd=home, env=shepherd.env, check=True)
        compare_echoes(shepherd, sessions, "cat")


def main():
    if is_inside():
        in_the_lab()
        Path(sys.argv[1]).write_text(json.dumps(figures.RECORDED))
        return
    with tempfile.NamedTemporaryFile() as results:
        argv = in_namespaces(sys.executable, "-m", "benchmarks.nomad", results.name)
        subprocess.run(argv, cwd=ROOT, check=True)
        figures.RECORDED += [figures.Figure(*figure) for figure in json.load(results)]


if __name__ == "__main__":
    main()
