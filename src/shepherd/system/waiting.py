"""Helpers for waiting that handle the cancellation of a task correctly."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")


async def wait_for_event(event: asyncio.Event, at_most_s: float | None) -> None:
    """Wait for an event. Python 3.11's `wait_for` loses a cancellation that races with it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(at_most_s):
            await event.wait()


async def run_to_completion(work: Awaitable[_Result]) -> _Result:
    """Run the work to completion. If the caller is cancelled, that takes effect only afterwards."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


def cancel_once(task: asyncio.Task[Any]) -> None:
    if not task.cancelling():  # A second cancellation would cut its clean-up short.
        task.cancel()


async def until_one_ends(*awaitables: Awaitable[object]) -> None:
    """Run them together. When one ends, cancel the others, and raise its error if it has one."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
