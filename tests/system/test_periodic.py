import asyncio
from contextlib import asynccontextmanager

import pytest

from shepherd.system.background import Background
from shepherd.system.periodic import Periodic


@asynccontextmanager
async def running(loop):
    background = Background()
    background.add_loop(loop)
    async with background.running():
        background.start_loops()
        yield


@pytest.mark.parametrize("error", [KeyError("gone"), asyncio.CancelledError()], ids=repr)
def test_a_loop_that_raises_runs_again_and_reports_the_error_until_it_succeeds(error, caplog):
    async def story():
        problems, done = [], asyncio.Event()

        async def step():
            problems.append(loop.problem)
            if len(problems) <= 3:
                raise error
            if len(problems) == 5:
                done.set()

        loop = Periodic("test", step, every_s=0)
        async with running(loop):
            await done.wait()
        return problems[:5]

    first, *failing, last = asyncio.run(story())

    assert (first, last) == (None, None)
    assert all(type(error).__name__ in problem for problem in failing)
    assert len(caplog.records) == 1


def test_a_step_that_hangs_is_reported_and_a_stop_ends_it():
    async def story():
        started, stopped = asyncio.Event(), []

        async def hang():
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.append(1)

        loop = Periodic("test", hang, every_s=0, stuck_after_s=0)
        async with running(loop):
            await started.wait()
            assert "stuck" in loop.problem
        assert stopped

    asyncio.run(story())


def test_a_wake_up_during_a_step_is_not_missed():
    async def story():
        steps = asyncio.Queue()

        async def step():
            if steps.empty():
                loop.wake.set()
            steps.put_nowait(None)

        loop = Periodic("test", step, every_s=None)
        async with running(loop), asyncio.timeout(60):
            await steps.get()
            await steps.get()

    asyncio.run(story())
