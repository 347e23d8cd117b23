import asyncio

from shepherd.system import batching
from shepherd.system.batching import BatchWindow


def test_callers_wait_only_while_they_come_often(monkeypatch):
    async def waits(window):
        caller = asyncio.create_task(window.wait())
        await asyncio.sleep(0)
        return caller.cancel()

    async def story():
        window, now = BatchWindow(busy_per_s=3, window_s=60), [100.0]
        monkeypatch.setattr(batching.time, "monotonic", lambda: now[0])
        found = []
        for count in (3, 2, 1):
            found.append([await waits(window) for _ in range(count)])
            now[0] += 1
        return found

    assert asyncio.run(story()) == [[False] * 3, [True] * 2, [False]]
