"""The search itself, over any list of steps."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

Mark = Literal["good", "bad", "skip"]


class Bounds(NamedTuple):
    """The steps between the two, if there are any, could not be tested."""

    good: int | None  # None if no step passes.
    bad: int | None  # None if the last step that can be tested passes.


async def find_bounds(count: int, mark: Callable[[int], Awaitable[Mark]]) -> Bounds:
    """Find a good step that a bad one follows. ``mark`` should cache its answers."""
    bad = None
    for step in reversed(range(count)):
        found = await mark(step)
        if found == "good":
            return Bounds(step, bad)
        if found == "bad":
            bad = step
            # If the start fails too, as when a later turn wrote the test, go back step by step.
            if await mark(0) == "good":
                return await _bisect(step, mark)
    return Bounds(None, bad)


async def _bisect(bad: int, mark: Callable[[int], Awaitable[Mark]]) -> Bounds:
    good, untested = 0, list(range(1, bad))
    while untested := [step for step in untested if good < step < bad]:
        step = untested.pop(len(untested) // 2)
        found = await mark(step)
        good, bad = step if found == "good" else good, step if found == "bad" else bad
    return Bounds(good, bad)
