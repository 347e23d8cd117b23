"""The faults. Each lasts a while, beside the others, and counts only if it hit something."""

import ctypes
import math
import os
import re
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from tests.faults.world import live_processes

DECK = (
    "kill server", "kill server in git", "kill server in a test", "end server", "freeze server",
    "kill sidecar", "freeze sidecar", "kill agent", "freeze agent", "kill tmux", "freeze tmux",
    *("drop links",) * 2, "fill disk",
)  # fmt: skip
_PAST_EVERY_TIMEOUT_S = 6  # Of a hook, of a tmux command and of an answer.
_AIMING_S, _TIMEOUT_S = 4, 180
_MOMENTS = {
    "git": re.compile(r"git .*(worktree|update-ref|merge|commit-tree|read-tree|index-pack)").search,
    "test": re.compile(r"/programs/test").search,
}
_PTRACE_SEIZE, _PTRACE_INTERRUPT = 0x4206, 0x4207


class Blow(NamedTuple):
    fault: str
    session_ids: set[str]  # Those whose sidecar or agent it hit.
    began: float
    ended: float


class Faults:
    def __init__(self, world, random):
        self._world, self._random = world, random
        self._hand, self.blows = [], []

    @property
    def counts(self):
        return Counter(blow.fault for blow in self.blows)

    def deal(self, cards):
        """Play the cards in a shuffled order, and return when all have hit and are over."""
        random, goal = self._random, len(self.blows) + len(cards)
        for fault in random.sample(cards, len(cards)):
            lasts_s = _PAST_EVERY_TIMEOUT_S if random.random() < 0.1 else random.uniform(0.2, 2)
            self._hand.append((fault, random.random(), lasts_s, random.uniform(0.1, 1.8)))
        deadline = time.monotonic() + _TIMEOUT_S
        while len(self.blows) < goal:
            assert time.monotonic() < deadline, f"There is nothing to hit with {self._hand}."
            fault, _, _, pause_s = card = self._hand.pop(0) if self._hand else (None,) * 4
            if fault:
                threading.Thread(target=self._strike, args=[card]).start()
            time.sleep(pause_s or 0.1)

    def _strike(self, card):
        fault, aim, lasts_s, _ = card
        verb, noun, *moment = fault.split()
        if moment and not self._await_moment(moment[-1]):
            fault = "kill server"
        began = time.time()
        if verb in ("drop", "fill"):
            hit, ids = self._drop_links() if verb == "drop" else self._fill_disk(lasts_s), set()
        else:
            targets = self._targets(noun)
            pid, ids = targets[int(aim * len(targets))] if targets else (None, None)
            self._world.doomed |= set() if verb == "freeze" else {pid}
            hit = pid and (_freeze(pid, lasts_s) if verb == "freeze" else _signal(pid, verb))
        if hit:
            self.blows.append(Blow(fault, ids, began, time.time()))
        else:
            self._hand.append(card)

    def _await_moment(self, moment):
        """Wait a while for the server to run git, or a landing's test. Say whether it does."""
        deadline = time.monotonic() + _AIMING_S
        while time.monotonic() < deadline:
            if any(_MOMENTS[moment](" ".join(p.info["cmdline"] or ())) for p in live_processes()):
                return True
            time.sleep(0.03)
        return False

    def _targets(self, noun):
        world = self._world
        if noun == "server":
            return [(world.server.pid, set())] if world.server.returncode is None else []
        if noun == "agent":
            return [(agent.process.pid, {agent.session_id}) for agent in world.agents()]
        sidecars = [(p.pid, _last_names(p)) for p in world.sidecars()]
        everyone = {key for _, ids in sidecars for key in ids}
        return sidecars if noun == "sidecar" else [(p.pid, everyone) for p in world.tmux_servers()]

    def _drop_links(self):
        """Reset every connection to the ingress, with whatever is on its way."""
        if address := self._world.home.address():
            port = urlsplit(address.ingress_url).port
            argv = ["ss", "--kill", "--tcp", "--no-header", "sport", "=", f":{port}"]
            return bool(subprocess.run(argv, capture_output=True, check=True).stdout)
        return False

    def _fill_disk(self, lasts_s):
        world, deadline = self._world, time.monotonic() + lasts_s
        # Else SQLite mostly has room in its log, and never notices.
        with suppress(sqlite3.Error), closing(sqlite3.connect(world.home.database, 0.1)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        world.full_spells.append(spell := [time.time(), math.inf])
        with (world.disk / "ballast").open("wb", buffering=0) as ballast:
            while time.monotonic() < deadline:  # What others free is taken too.
                with suppress(OSError):
                    while ballast.write(bytes(1024 * 1024)):
                        pass
                time.sleep(0.02)
        (world.disk / "ballast").unlink()
        spell[1] = time.time()
        return True


def _last_names(sidecar):
    """Return the session's id, which is the name of the run folder among its arguments."""
    return {argument.rpartition("/")[2] for argument in sidecar.info["cmdline"] or ()}


def _signal(pid, verb):
    with suppress(psutil.Error):
        psutil.Process(pid).send_signal(signal.SIGKILL if verb == "kill" else signal.SIGTERM)
        return True
    return False


def _freeze(pid, lasts_s):
    """Hold a process until this thread ends. tmux would undo a SIGSTOP at once."""
    ptrace, threads = ctypes.CDLL(None).ptrace, []
    with suppress(OSError):
        threads = [int(name) for name in os.listdir(f"/proc/{pid}/task")]  # noqa: PTH208
    held = [
        thread
        for thread in threads
        if ptrace(_PTRACE_SEIZE, thread, None, None) == 0
        if ptrace(_PTRACE_INTERRUPT, thread, None, None) == 0
    ]
    time.sleep(lasts_s if held else 0)
    return bool(held)
