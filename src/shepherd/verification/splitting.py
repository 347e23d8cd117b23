"""Merges a session's work onto its base, and divides the changes into tests and code."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import listing
from shepherd.git import diffs, git, merging, publishing
from shepherd.git.diffs import Change
from shepherd.verification import file_kinds
from shepherd.workspaces.repo_config import LandingRules
from shepherd.workspaces.repos import Base

_MAX_READ_BYTES = 2**20
_MAX_READ_FILES = 200


class Split(NamedTuple):
    code: list[Change]
    new_tests: list[Change]  # New test files, and those that have only grown at their end.
    changed_tests: list[Change]  # Edited or deleted tests, and the runner's settings.
    # Those of the last that may check less now: settings, and files that are shorter or gone.
    weakening: Sequence[Change] = ()
    only_settings: Sequence[Change] = ()  # Manifests in which nothing else has changed.

    @property
    def tests(self) -> list[Change]:
        return [*self.changed_tests, *self.new_tests]


async def on_base(session: SessionRecord, head: str, base: Base) -> str | None:
    """Return a child of the base's commit with the work merged in, or None if that adds nothing.

    Raises WrongState if the work conflicts with the base, or its snapshot lacks files.
    """
    await publishing.check_snapshot(base.repo, head)
    workspace = session.own_workspace.seen_from(session.other_branch)
    fork = await merging.fork_point(workspace, head, base.commit)
    merged = await merging.onto(base.repo, base.commit, head, fork)
    if not merged.clean:
        raise WrongState(
            f"It conflicts with {base.branch} in {listing(merged.conflicts) or 'its folders'}, so "
            f"it cannot be tested. Have the agent merge {base.branch}."
        )
    if merged.tree == await git.tree_of(base.repo, base.commit):
        return None
    return await merging.commit(base.repo, merged.tree, [base.commit], "The work")


async def split(repo: Path, old: str, new: str, rules: LandingRules) -> Split:
    changes = await diffs.changes(repo, old, new)

    def needs_reading(change: Change) -> bool:
        path = path_of(change)
        is_edited_test = change.letter == "M" and file_kinds.matches(path, rules.test_paths)
        return is_edited_test or file_kinds.may_hold_runner_settings(path)

    read = (await asyncio.to_thread(lambda: [*filter(needs_reading, changes)]))[:_MAX_READ_FILES]
    blobs = {blob for c in read for blob in (c.old_object, c.new_object) if blob.strip("0")}
    contents = await git.read_objects(repo, blobs, _MAX_READ_BYTES)
    return await asyncio.to_thread(sort_out, changes, contents, rules.test or "", rules.test_paths)


def sort_out(
    changes: Sequence[Change],
    contents: Mapping[str, bytes],
    command: str,
    test_paths: Sequence[str],
) -> Split:
    """A file whose content is not given is assumed to have changed for the worse."""
    code, new_tests, changed, weakening, only_settings = (list[Change]() for _ in range(5))
    for change in changes:
        path = path_of(change)
        old, new = (
            contents.get(blob) if blob.strip("0") else b""
            for blob in (change.old_object, change.new_object)
        )
        is_setting = file_kinds.is_runner_setting(path, command)
        if file_kinds.may_hold_runner_settings(path):
            is_setting = True
            if old is not None and new is not None:
                before, after = (file_kinds.split_settings(path, each) for each in (old, new))
                is_setting = before[0] != after[0]
                only_settings += [change] * (is_setting and before[1] == after[1])
        if is_setting:
            changed.append(change)
            weakening.append(change)
        elif not file_kinds.matches(path, test_paths):
            code.append(change)
        elif change.letter == "A" or (old is not None and new and new.startswith(old)):
            new_tests.append(change)
        else:
            changed.append(change)
            if old is None or new is None or new.count(b"\n") < old.count(b"\n"):
                weakening.append(change)
    return Split(code, new_tests, changed, weakening, only_settings)


def path_of(change: Change) -> str:
    return git.shown(change.path)
