"""Finds the smallest sets of changes that fail together, with few test runs."""

from collections.abc import Awaitable, Callable, Sequence

_MAX_SEARCHES = 12

# Says whether these changes fail together. Its second argument asks for another run of them.
Fails = Callable[[frozenset[str], bool], Awaitable[bool]]


class Inconsistent(Exception):
    """A failure did not repeat, so nobody can be blamed for it."""


async def failing_sets(
    items: Sequence[str], fails: Fails, on_found: Callable[[frozenset[str]], None]
) -> bool:
    """Report each failing set from which no item can be left out. The empty set must pass.

    After each find, the search goes on without one of its members, for each member in turn. Return
    False if it stopped at its limit, when more such sets may exist.
    """
    found: list[frozenset[str]] = []
    exclusions, searches = [frozenset[str]()], 0
    for excluded in exclusions:  # This grows as sets are found.
        group = next((known for known in found if known.isdisjoint(excluded)), None)
        if group is None:
            if (searches := searches + 1) > _MAX_SEARCHES:
                return False
            rest = [item for item in items if item not in excluded]
            if not (rest and await fails(frozenset(rest), False)):
                continue
            found.append(group := await _smallest(rest, fails))
            on_found(group)
        exclusions += [
            more for item in sorted(group) if (more := excluded | {item}) not in exclusions
        ]
    return True


async def _smallest(items: list[str], fails: Fails) -> frozenset[str]:
    """Bisect for the item that first makes a prefix fail, keep it, and repeat on those before."""
    needed = frozenset[str]()
    while not (needed and await fails(needed, False)):
        if not items:
            raise Inconsistent
        low, high = 1, len(items)
        while low < high:
            middle = (low + high) // 2
            if await fails(needed.union(items[:middle]), False):
                high = middle
            else:
                low = middle + 1
        needed, items = needed | {items[low - 1]}, items[: low - 1]
    for item in sorted(needed):  # One that fails by itself says nothing about the others.
        if await fails(frozenset({item}), False):
            needed = frozenset({item})
            break
    if not await fails(needed, True):
        raise Inconsistent
    return needed
