"""A server that is told to stop ends, and leaves nothing half done."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from shepherd.client import ApiError
from shepherd.git import branches
from shepherd.system.waiting import wait_for_event
from tests.harness import eventually, git_hook
from tests.shipyard import Shipyard, write


def held_at_a_gate(stage):
    """Return a command that waits at the gate `go`, and a file that exists meanwhile."""
    held = stage.folder / "held"
    return f"touch {held}; {stage.gate_by_path('go')}; rm {held}", held


@contextmanager
def told_to_stop_during_a_start(shepherd):
    """Yield the start's future and the file of its gate, which opens afterwards."""
    command, held = held_at_a_gate(shepherd)
    git_hook(shepherd.repo / ".git/hooks/post-checkout", command)
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(shepherd.start)
        eventually(held.exists)
        shepherd.server.terminate()
        try:
            yield starting, held
        finally:
            shepherd.open_gate("go")


def test_a_call_that_outlasts_a_stop_is_told_so(shepherd):
    with (
        told_to_stop_during_a_start(shepherd) as (starting, _),
        pytest.raises(ApiError, match="stopped in the middle"),
    ):
        starting.result()
    assert shepherd.server.wait() == 0


def test_a_server_that_hangs_as_it_stops_ends_and_lets_the_next_one_start(shepherd):
    """A landing that has begun to update the checkout is not cancelled."""
    session, yard = shepherd.start(), Shipyard(shepherd)
    write(session, {"work.txt": "work\n"})
    command, held = held_at_a_gate(shepherd)
    yard.git("config", "filter.slow.smudge", f"{command}; cat")
    write(yard.repo, {".git/info/attributes": "work.txt filter=slow\n"})
    yard.client.land(session["id"])
    eventually(held.exists)
    shepherd.server.terminate()
    try:
        assert shepherd.server.wait(60) == 1
    finally:
        shepherd.open_gate("go")
    eventually(held.exists, equals=False)
    assert "after it was told to stop" in shepherd.home.log_file.read_text()
    assert shepherd.serve().client.health()


def test_a_move_that_runs_out_of_room_takes_its_files_back_even_if_stopped(stage, monkeypatch):
    monkeypatch.setenv("HOME", stage.env["HOME"])
    yard, (command, held) = Shipyard(stage), held_at_a_gate(stage)
    yard.commit({"first": "fits\n", "second": "does not\n"})
    new, old = yard.git("rev-parse", "HEAD", "HEAD~").split()
    yard.git("reset", "--hard", old)
    write(stage.repo, {".git/info/attributes": "second filter=full\n", "notes": "The user's\n"})
    yard.git("config", "filter.full.smudge", f"{command}; echo No space left >&2; false")
    yard.git("config", "filter.full.required", "true")

    async def stop_in_the_middle():
        moving = asyncio.create_task(branches.move(stage.repo, "main", old, new, "test"))
        await asyncio.to_thread(eventually, held.exists)
        assert (stage.repo / "first").exists()
        moving.cancel()
        stage.open_gate("go")
        await asyncio.to_thread(eventually, held.exists, equals=False)
        with pytest.raises(asyncio.CancelledError):
            await moving

    asyncio.run(stop_in_the_middle())

    assert yard.git("status", "--porcelain").strip() == "?? notes"


@pytest.mark.parametrize("turns_apart", range(4))
def test_a_loop_that_is_woken_and_stopped_at_once_stops(turns_apart):
    async def wake_and_stop():
        wake = asyncio.Event()

        async def loop():
            await wait_for_event(wake, 60)
            await asyncio.sleep(5)

        task = asyncio.create_task(loop())
        for _ in range(3):
            await asyncio.sleep(0)
        wake.set()
        for _ in range(turns_apart):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(wake_and_stop())
