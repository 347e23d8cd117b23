import asyncio
import os

import psutil
import pytest

from shepherd.system import processes
from tests.harness import eventually


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_cancelling_a_call_ends_its_program_and_that_programs_children(tmp_path):
    pids = tmp_path / "pids"
    command = f"sleep 600 & echo $$ $! > {pids}.new; mv {pids}.new {pids}; wait"

    async def start_and_cancel():
        running = processes.run(["sh", "-c", command], env={"PATH": os.defpath}, timeout_s=600)
        call = asyncio.create_task(running)
        await asyncio.to_thread(eventually, pids.exists)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(start_and_cancel())
    eventually(lambda: all(has_ended(int(pid)) for pid in pids.read_text().split()))
