"""Ends a server that hangs after it was told to stop.

Such a server answers no requests but still holds the lock, so no other can start. Ending it loses
nothing, because everything that it acknowledged is already committed.
"""

import asyncio
import logging
import os
import threading
from pathlib import Path

log = logging.getLogger(__name__)

_TIMEOUT_S = 12  # `shepherd stop` and systemd kill after 15 s, and could not say what hung.


def arm() -> None:
    """Exit with code 1 and log the pending tasks, unless the process ends in time."""
    loop = asyncio.get_running_loop()

    def give_up() -> None:
        try:
            tasks = "".join(f"\n{_where(task)}" for task in asyncio.all_tasks(loop))
            log.error("Still busy %d s after it was told to stop, so it ends.%s", _TIMEOUT_S, tasks)
        finally:
            os._exit(1)

    timer = threading.Timer(_TIMEOUT_S, give_up)
    timer.daemon = True
    timer.start()


def _where(task: asyncio.Task[object]) -> str:
    places = []
    step: object = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        places.append(f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}")
        step = getattr(step, "cr_await", None)
    return " > ".join(places)
