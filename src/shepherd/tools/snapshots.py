"""Snapshots: commits in the main repo that hold a workspace as it stands."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Annotated, Any, Literal

import msgspec

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Snapshot, Workspace
from shepherd.tools import git, processes, snapshot_script

SCRIPT = Path(snapshot_script.__file__)
MAX_PACK_BYTES = 2 * 1024**3
_MAX_BACKGROUND_BYTES = 100 * 2**20  # Build output that is not ignored must not fill the repo.
_MAX_REPORT_BYTES = 4_096
_MAX_LOOSE_OBJECTS = 100

# A `background` one gives way to other work. The `final` one is the archive's.
Purpose = Literal["asked", "background", "final"]


class Report(msgspec.Struct):
    """What the script says. From a sandbox, that is whatever the agent wants it to say."""

    commit: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
    branch: Annotated[str, msgspec.Meta(pattern=r"\A([^\x00-\x20-][^\x00-\x20]*)?\Z")]
    complete: bool


async def take(workspace: Workspace, purpose: Purpose) -> Report:
    """Commit every file of a linked worktree that git does not ignore."""
    quietly = purpose == "background"
    folder = snapshot_script.Folder(workspace.path, git.environment(), in_background=quietly)
    asked = _asked(workspace, purpose)
    try:
        taken = await processes.in_thread(lambda: snapshot_script.take(folder, **asked))
    except snapshot_script.Failed as error:
        raise _failed(workspace, str(error)) from None
    return msgspec.convert(taken, Report)


async def take_inside(
    workspace: Workspace, purpose: Purpose, sandbox: Sequence[str], have: list[str]
) -> Report:
    """Likewise for a clone, whose config can name programs to run: git runs only in ``sandbox``.

    The objects that the commits in ``have`` lack are brought into the main repo.
    """
    python = [os.path.realpath(sys.executable), "-I", "-S", str(SCRIPT)]
    with tempfile.TemporaryFile(buffering=0) as output:
        done = await processes.run(
            [*(["nice"] if purpose == "background" else []), *sandbox, *python],
            env=git.environment(),
            cwd=Path(workspace.path),
            stdin=json.dumps(_asked(workspace, purpose) | {"have": have}).encode(),
            stdout=output,
            timeout_s=git.TIMEOUT_S,
        )
        output.seek(0)
        try:
            report = msgspec.json.decode(output.readline(_MAX_REPORT_BYTES), type=Report)
        except (msgspec.DecodeError, UnicodeDecodeError):
            report = None
        if report is None or done.code != 0:
            raise _failed(workspace, done.stderr)
        if report.commit not in have:
            await take_in_pack(Path(workspace.repo_path), output)
    return report


async def take_in_pack(repo: Path, pack: IO[bytes]) -> None:
    """Add the objects of an untrusted pack. It is refused if any is broken or missing."""
    count = git.objects_in(pack)
    how = ("index-pack", "--stdin") if count > _MAX_LOOSE_OBJECTS else ("unpack-objects", "-q")
    await git.git(repo, *how, "--strict", f"--max-input-size={MAX_PACK_BYTES}", stdin=pack)


async def keep(
    repo: Path, report: Report, ref: str, last: Snapshot | None, purpose: Purpose
) -> Snapshot:
    """Point ``ref`` at the commit. Earlier snapshots stay in its reflog."""
    commit = report.commit
    if last and last.commit == commit and purpose != "final":
        head, index_tree, tree = last.head, last.index_tree, last.tree
    else:
        parts = (f"{commit}^1", f"{commit}^2^{{tree}}", f"{commit}^{{tree}}")
        head, index_tree, tree = (await git.git(repo, "rev-parse", *parts)).split()
        await git.git(repo, "update-ref", "--create-reflog", ref, commit)
    return Snapshot(
        commit=commit,
        head=head,
        head_branch=report.branch or None,
        index_tree=index_tree,
        tree=tree,
        complete=report.complete,
    )


async def unpack(repo: Path, snapshot: Snapshot, folder: Path) -> None:
    """Write a snapshot's files into a new folder."""
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
        await git.git(repo, "read-tree", snapshot.commit, env=env)
        await git.git(repo, "checkout-index", "--all", "--force", env=env)


def _asked(workspace: Workspace, purpose: Purpose) -> dict[str, Any]:
    return {
        "base": workspace.base_commit,
        "leave_out": workspace.included,
        "max_bytes": _MAX_BACKGROUND_BYTES if purpose == "background" else None,
        "final": purpose == "final",
    }


def _failed(workspace: Workspace, why: str) -> ToolFailed:
    return ToolFailed(
        f"Could not take a snapshot of {workspace.path}: {why}. Fix that and try again."
    )
