"""Merges a session's work onto its base, and divides the changes into tests and code."""

import asyncio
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

_MAX_SETTINGS_BYTES = 2**20


class Split(NamedTuple):
    code: list[Change]
    new_tests: list[Change]
    changed_tests: list[Change]  # Edited or deleted tests, and the runner's settings.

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
    mixed = await asyncio.to_thread(
        lambda: [c for c in changes if file_kinds.may_hold_runner_settings(path_of(c))]
    )
    blobs = {blob for c in mixed for blob in (c.old_object, c.new_object) if blob.strip("0")}
    contents = await git.read_objects(repo, blobs, _MAX_SETTINGS_BYTES)

    def changes_settings(change: Change) -> bool:
        versions = (change.old_object, change.new_object)
        if any(blob in blobs and blob not in contents for blob in versions):
            return True
        path = path_of(change)
        before, after = (
            file_kinds.runner_settings_in(path, contents.get(b, b"")) for b in versions
        )
        return before != after

    def sort_out() -> Split:
        found, settings = Split([], [], []), set(filter(changes_settings, mixed))
        for change in changes:
            path = path_of(change)
            if change in settings or file_kinds.is_runner_setting(path, rules.test or ""):
                found.changed_tests.append(change)
            elif file_kinds.matches(path, rules.test_paths):
                (found.new_tests if change.letter == "A" else found.changed_tests).append(change)
            else:
                found.code.append(change)
        return found

    return await asyncio.to_thread(sort_out)


def path_of(change: Change) -> str:
    return git.shown(change.path)
