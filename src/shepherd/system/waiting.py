"""Waits that let a task be stopped, but not in the middle of what must not be left half done."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

_Result = TypeVar("_Result")


async def until_set(event: asyncio.Event, at_most_s: float | None) -> None:
    """In Python 3.11, `asyncio.wait_for` drops a cancel that comes just as the event is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(at_most_s):
            await event.wait()


async def to_its_end(work: Awaitable[_Result]) -> _Result:
    """If the caller is cancelled, it is so only once the work is over."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])
