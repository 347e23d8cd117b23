"""Which sets of changes are worth a trial merge. git alone says whether they conflict."""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Footprint(NamedTuple):
    paths: frozenset[str]
    folders: frozenset[str]  # Those above any of the paths.
    emptied: frozenset[str]  # Those that lost a file, and so may have been renamed.

    @classmethod
    def of(cls, paths: Iterable[str], deleted: Iterable[str]) -> Self:
        paths = frozenset(paths)
        return cls(paths, _above(paths), _above(deleted))

    def meets(self, other: Self) -> bool:
        return any(
            not (a.paths.isdisjoint(b.paths) and a.paths.isdisjoint(b.folders))
            or not a.emptied.isdisjoint(b.folders)
            for a, b in ((self, other), (other, self))
        )


def _above(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(p[:at] for p in paths for at, letter in enumerate(p) if letter == "/")
