"""Chooses which pairs of sessions are worth a trial merge, and groups the conflicts that git finds.

Trying every pair would take 44,850 merges for 300 sessions. Two sessions can conflict only where
they change the same or adjacent lines of a file, or where one changes what a folder is. So the
sessions are grouped by the lines that they change, and git tries a few pairs for each session.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, groupby
from typing import NamedTuple, Self

MAX_FULLY_TRIED = 8  # In a larger group, each session is tried against only a few others.
_PARTNERS = 2
_ABSENT = "000000"
_REGULAR = ("100644", "100755")

Pair = tuple[str, str]  # Two session ids, in order.
Conflict = tuple[tuple[str, ...], Sequence[str]]  # Session ids in order, and files.


class FileChange(NamedTuple):
    old_path: str
    path: str
    old_mode: str
    new_mode: str
    old_object: str
    new_object: str

    @property
    def is_edit(self) -> bool:
        """Whether only the content of a regular file changes."""
        return self.old_path == self.path and self.old_mode == self.new_mode in _REGULAR

    @property
    def is_rename(self) -> bool:
        return self.old_path != self.path

    @property
    def creates_path(self) -> bool:
        return self.is_rename or self.old_mode == _ABSENT


class Changes(NamedTuple):
    """What differs between two commits."""

    files: Sequence[FileChange]
    removed_folders: frozenset[str]

    def paths(self) -> frozenset[str]:
        return frozenset(path for file in self.files for path in (file.old_path, file.path))


class Hunk(NamedTuple):
    """Replaces the lines from ``start`` up to ``end``. Equal hunks do not conflict."""

    start: int
    end: int
    content: bytes  # A digest of the new lines.

    @classmethod
    def whole_file(cls, change: FileChange) -> Self:
        return cls(0, sys.maxsize, repr(change).encode())


class Overlap(NamedTuple):
    """Sessions whose hunks all touch one place of a file."""

    session_count: int
    pairs: list[Pair]  # The pairs that need a trial merge.


class Footprint(NamedTuple):
    """The part of a repo that a change touches. Changes with disjoint footprints merge cleanly."""

    paths: frozenset[str]
    folders: frozenset[str]  # The ancestors of the paths.
    moved_folders: frozenset[str]  # The folders that git may treat as renamed.

    @classmethod
    def of_base(cls, changes: Changes) -> Self:
        paths = changes.paths()
        return cls(paths, _parent_folders(paths), changes.removed_folders)

    @classmethod
    def of_work(cls, *all_changes: Changes) -> Self:
        """git treats a folder as renamed if a file was moved out and the base deletes the rest."""
        paths = frozenset().union(*(changes.paths() for changes in all_changes))
        left = _parent_folders(
            f.old_path for changes in all_changes for f in changes.files if f.is_rename
        )
        return cls(
            paths, _parent_folders(paths), left.union(*(c.removed_folders for c in all_changes))
        )

    def meets(self, other: Self) -> bool:
        return any(
            not (a.paths.isdisjoint(b.paths) and a.paths.isdisjoint(b.folders))
            or not a.moved_folders.isdisjoint(b.folders)
            for a, b in ((self, other), (other, self))
        )


def shared_files(work: Mapping[str, Changes]) -> dict[str, dict[str, FileChange]]:
    """Return each session's change to each path that is changed in more than one way."""
    by_path: defaultdict[str, dict[str, FileChange]] = defaultdict(dict)
    for session_id, changes in work.items():
        for change in changes.files:
            by_path[change.old_path][session_id] = by_path[change.path][session_id] = change
    return {path: found for path, found in by_path.items() if len(set(found.values())) > 1}


def overlaps(
    hunks: Mapping[str, Sequence[Hunk]], are_related: Callable[[str, str], bool]
) -> Iterator[Overlap]:
    """Given each session's hunks in one file, yield each maximal set of overlapping hunks."""
    ordered = sorted((hunk, session_id) for session_id, own in hunks.items() for hunk in own)
    touching: list[tuple[Hunk, str]] = []
    first_end = sys.maxsize
    for entry in ordered:
        if entry[0].start > first_end:  # git also treats adjacent hunks as a conflict.
            yield _overlap(touching, are_related)
            touching = [other for other in touching if other[0].end >= entry[0].start]
            first_end = min((hunk.end for hunk, _ in touching), default=sys.maxsize)
        touching.append(entry)
        first_end = min(first_end, entry[0].end)
    yield _overlap(touching, are_related)


def _overlap(entries: list[tuple[Hunk, str]], are_related: Callable[[str, str], bool]) -> Overlap:
    # The sessions of one variant have made the same edit.
    variants = [[key for _, key in same] for _, same in groupby(entries, lambda entry: entry[0])]
    if len(entries) <= MAX_FULLY_TRIED:
        pairs = [(a, b) for some, others in combinations(variants, 2) for a in some for b in others]
    else:
        pairs = [
            (session_id, variants[(place + step) % len(variants)][0])
            for place, variant in enumerate(variants)
            for step in range(1, min(_PARTNERS + 1, len(variants)))
            for session_id in variant
        ]
    unrelated = {(min(pair), max(pair)) for pair in pairs if not are_related(*pair)}
    return Overlap(len(entries), sorted(unrelated))


def folder_pairs(work: Mapping[str, Changes]) -> set[Pair]:
    """Find the pairs where one adds to a folder that the other renames or replaces with a file."""
    created = {key: [f.path for f in c.files if f.creates_path] for key, c in work.items()}
    adding_to: defaultdict[str, list[str]] = defaultdict(list)
    for session_id, paths in created.items():
        for folder in _parent_folders(paths):
            adding_to[folder].append(session_id)
    pairs = set()
    for one, changes in work.items():
        renamed = changes.removed_folders if any(f.is_rename for f in changes.files) else ()
        for path in (*created[one], *renamed):
            pairs |= {(min(one, b), max(one, b)) for b in adding_to.get(path, ()) if b != one}
    return pairs


def conflicts_in(overlap: Overlap, files_of: Callable[[Pair], Sequence[str]]) -> list[Conflict]:
    """Return one group if every trial merge conflicted, and otherwise each conflicting pair."""
    found = {pair: files for pair in overlap.pairs if (files := files_of(pair))}
    members = {session_id for pair in found for session_id in pair}
    if overlap.session_count <= MAX_FULLY_TRIED:
        is_group = len(found) == len(members) * (len(members) - 1) // 2
    else:
        is_group = all(pair in found for pair in overlap.pairs if members.issuperset(pair))
    if found and is_group:
        return [(tuple(sorted(members)), sorted(set().union(*found.values())))]
    return list(found.items())


def grouped(conflicts: Iterable[Conflict]) -> list[Conflict]:
    """List each set of sessions once, without the files that a larger set already lists."""
    files_of: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for session_ids, files in conflicts:
        files_of[session_ids].update(files)
    larger: defaultdict[str, list[tuple[frozenset[str], set[str]]]] = defaultdict(list)
    result: list[Conflict] = []
    for session_ids in sorted(files_of, key=len, reverse=True):
        own = files_of[session_ids]
        has_no_files = not own  # git names no files when it cannot tell where a folder was moved.
        for members, listed in larger[session_ids[0]]:
            if members.issuperset(session_ids):
                own -= listed
        if own or has_no_files:
            result.append((session_ids, sorted(own)))
        if own and len(session_ids) > 2:
            group = frozenset(session_ids), own
            for session_id in session_ids:
                larger[session_id].append(group)
    return result


def _parent_folders(paths: Iterable[str]) -> frozenset[str]:
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return frozenset(folders)
