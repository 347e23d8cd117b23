"""Ends a process together with all that it started."""

import os
import time
from contextlib import suppress

import psutil

_CLOCK_SLACK_MS = 5_000
_MAX_SWEEPS = 10


def started_near(pid: int, at_ms: int) -> bool:
    """Say whether the process is still the one that started then. Ids are reused."""
    try:
        process = psutil.Process(pid)
        return _runs(process) and abs(process.create_time() * 1000 - at_ms) < _CLOCK_SLACK_MS
    except psutil.Error:
        return False


def end(pid: int, patience_s: float) -> None:
    """Ask a process to end, and then kill what is left of it and its descendants. It blocks."""
    try:
        root = psutil.Process(pid)
        family = [root, *root.children(recursive=True)]
        root.terminate()
    except psutil.Error:
        return
    _wait([root], patience_s)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    _wait(family, 2)


def end_marked(variable: str, value: str, leader: int | None) -> None:
    """Kill what has this in its environment or is in the leader's session, and its children."""
    for _ in range(_MAX_SWEEPS):  # Until none is left, since they may be forking.
        family = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                ours = os.getsid(process.pid) == leader or process.environ().get(variable) == value
                family += [process, *process.children(recursive=True)] if ours else []
        if not any(map(_runs, family)):
            return
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        _wait(family, 2)


def _wait(processes: list[psutil.Process], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while any(map(_runs, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
