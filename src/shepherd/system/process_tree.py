"""Terminates a process together with its descendants."""

import os
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psutil

from shepherd.system import process_marks

_CLOCK_TOLERANCE_MS = 5_000
_MAX_SWEEPS = 10


def started_near(pid: int, at_ms: int) -> bool:
    """Return whether the process is running and started at about this time. PIDs are reused."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        difference_ms = abs(process.create_time() * 1000 - at_ms)
        return _is_running(process) and difference_ms < _CLOCK_TOLERANCE_MS
    return False


def end(pid: int, timeout_s: float, spare: Collection[int] = ()) -> None:
    """Send SIGTERM to a process, and after the timeout kill it and its descendants. This blocks.

    The processes in ``spare`` and their descendants are left alone.
    """
    try:
        root = psutil.Process(pid)
        family = list({root, *root.children(recursive=True)} - _trees(spare))
        root.terminate()
    except psutil.Error:
        return
    _wait([root], timeout_s)
    _signal(family, signal.SIGKILL, 2)


def end_all(processes: list[psutil.Process], timeout_s: float) -> None:
    """Send SIGTERM to each process, and after the timeout kill those that are left. This blocks."""
    _signal(processes, signal.SIGTERM, timeout_s)
    _signal(processes, signal.SIGKILL, 2)


def end_marked(variable: str, value: str, leader: int | None) -> None:
    """Kill the processes that have this variable or are in the leader's session, with children."""
    _kill_all(lambda p: os.getsid(p.pid) == leader or p.environ().get(variable) == value)


def end_descendants(mark: str, timeout_s: float, spare: Collection[int] = ()) -> None:
    """Terminate every process that has inherited a mark from `process_marks`. This blocks.

    They get SIGTERM first, so that a database can shut down, and SIGKILL after the timeout.
    """

    def is_marked(process: psutil.Process) -> bool:
        return mark_on(process) == mark

    if family := _find(is_marked, spare):
        _signal(family, signal.SIGTERM, timeout_s)
        _kill_all(lambda process: process in family or is_marked(process), spare)


def mark_on(process: psutil.Process) -> str | None:
    # Prefer the variable, which is also correct under a daemon that several sessions share.
    with suppress(psutil.AccessDenied):
        if carried := process.environ().get(process_marks.VARIABLE):
            return carried
    return process_marks.limit_mark(process.pid)


def _kill_all(matches: Callable[[psutil.Process], bool], spare: Collection[int] = ()) -> None:
    for _ in range(_MAX_SWEEPS):  # Repeat until none is left, because they may be forking.
        if not (family := _find(matches, spare)):
            return
        _signal(family, signal.SIGKILL, 2)


def _find(
    matches: Callable[[psutil.Process], bool], spare: Collection[int]
) -> list[psutil.Process]:
    """Return the running processes that match and their descendants, but never this process."""
    family: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process not in family and matches(process):
                family.add(process)
                family.update(process.children(recursive=True))
    return [p for p in family - _trees(spare) if p.pid != os.getpid() and _is_running(p)]


def _trees(pids: Collection[int]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in pids:
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            found |= {root, *root.children(recursive=True)}
    return found


def _signal(processes: list[psutil.Process], number: int, timeout_s: float) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
    _wait(processes, timeout_s)


def _wait(processes: list[psutil.Process], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while any(map(_is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
