import asyncio

from shepherd.system.background import Background


def test_a_key_has_one_task_which_repeats_if_it_is_triggered_meanwhile():
    async def story():
        background, gate, runs = Background(), asyncio.Event(), []
        runner = background.runner("work")

        async def work():
            runs.append("run")
            await gate.wait()

        async with background.running():
            first = runner.start("a", work)
            await asyncio.sleep(0)
            assert runner.start("a", work) is first
            runner.start_or_repeat("a", work)
            runner.start_or_repeat("a", work)
            gate.set()
            await runner.wait("a")
        assert runs == ["run", "run"]

    asyncio.run(story())


def test_a_bug_in_one_task_shows_in_the_health_check_and_ends_no_other():
    async def story():
        background = Background()
        runner = background.runner("work")

        async def bug():
            raise KeyError("oops")

        async with background.running():
            other = runner.start("other", asyncio.Event().wait)
            assert await runner.start("broken", bug) is False
            assert "KeyError" in background.problems()["work"]
            assert not other.done()
        assert other.cancelled()
        assert runner.start("late", bug).cancelled()

    asyncio.run(story())
