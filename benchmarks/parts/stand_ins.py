"""A Shepherd whose agents are stand-ins, and ways to reach and weigh its processes."""

import json
import shlex
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.parts.recording import recording
from shepherd.providers.claude.command import TESTED_VERSION
from tests.harness import PYTHON, Shepherd, eventually


class StandIns(Shepherd):
    def __init__(self):
        super().__init__()
        recorded, program = self.folder / "recording.json", self.folder / "claude"
        recorded.write_text(json.dumps(recording()))
        command = [PYTHON, "-I", "-S", Path(__file__).with_name("stand_in.py"), recorded]
        program.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && exec echo "{TESTED_VERSION} (Claude Code)"\n'
            f'exec {shlex.join(map(str, command))} "$@"\n'
        )
        program.chmod(0o700)
        self.env["SHEPHERD_CLAUDE"] = str(program)

    def start_many(self, count):
        def start(number):
            session = self.start(name=f"agent-{number}")
            self.reaches(session, "idle/ready")
            return session

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(start, range(count)))

    def agent(self, session):
        return psutil.Process(self.processes(session).child_pid)

    def sidecar(self, session):
        return psutil.Process(self.processes(session).sidecar_pid)

    def statuses(self):
        return {s["id"]: f"{s['status']}/{s['reason']}" for s in self.client.sessions()}

    def all_reach(self, status):
        eventually(lambda: set(self.statuses().values()), equals={status})


def hook_address(shepherd, session):
    """Return the address and token with which an agent posts to its sidecar."""
    agent = psutil.Process(shepherd.processes(session).child_pid)
    overlay = json.loads(agent.cmdline()[agent.cmdline().index("--settings") + 1])
    return overlay["hooks"]["Stop"][0]["hooks"][0]["url"], agent.environ()["SHEPHERD_TOKEN"]


class Poster:
    """Posts on one kept connection, with as little work of its own as can be."""

    def __init__(self, url, token):
        parts = urlsplit(url)
        self.head = (
            f"POST {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\nAuthorization: Bearer {token}"
            "\r\nContent-Type: application/json\r\nContent-Length: "
        ).encode()
        self.socket = socket.create_connection((parts.hostname, parts.port))
        self.answers = self.socket.makefile("rb")

    def post(self, body):
        """Return the status, and the seconds until the whole answer was there."""
        request = b"%b%d\r\n\r\n%b" % (self.head, len(body), body)
        began = time.perf_counter()
        self.socket.sendall(request)
        status, length = int(self.answers.readline().split()[1]), 0
        while line := self.answers.readline().strip().lower():
            length = int(line[15:]) if line.startswith(b"content-length:") else length
        self.answers.read(length)
        return status, time.perf_counter() - began


def cpu_s(process):
    """Count its ended children too. Linux's own count is finer than the clock ticks of psutil."""
    times = process.cpu_times()
    threads = [Path(f"/proc/{process.pid}/task/{t.id}/schedstat") for t in process.threads()]
    own = times.user + times.system
    if all(path.exists() for path in threads):
        own = sum(int(path.read_text().split()[0]) for path in threads) / 1e9
    return own + times.children_user + times.children_system
