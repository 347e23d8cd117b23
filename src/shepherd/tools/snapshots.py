"""Snapshots: commits in the main repo that hold a workspace as it stands."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Snapshot, Workspace
from shepherd.tools import git, processes

SCRIPT = Path(__file__).with_name("snapshot_script.py")
_MAX_PACK_BYTES = 2 * 1024**3
_MAX_REPORT_BYTES = 4_096


class _Report(msgspec.Struct):
    """What the script says. From a sandbox, that is whatever the agent wants it to say."""

    commit: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
    branch: Annotated[str, msgspec.Meta(pattern=r"\A([^\x00-\x20-][^\x00-\x20]*)?\Z")]
    complete: bool


async def take(workspace: Workspace, ref: str, sandbox: Sequence[str] = ()) -> Snapshot:
    """Commit every file that git does not ignore, and point ``ref`` at the commit.

    With ``sandbox``, a command prefix, git runs only inside it, since a clone's config can name
    programs to run. Earlier snapshots stay in the ref's reflog.
    """
    repo = Path(workspace.repo_path)
    asked = {"base": workspace.base_commit, "leaveOut": workspace.included, "pack": bool(sandbox)}
    with tempfile.TemporaryFile(buffering=0) as output:
        done = await processes.run(
            [*sandbox, os.path.realpath(sys.executable), "-I", "-S", str(SCRIPT)],
            env=git.environment(),
            cwd=Path(workspace.path),
            stdin=json.dumps(asked).encode(),
            stdout=output,
            timeout_s=git.TIMEOUT_S,
        )
        output.seek(0)
        try:
            report = msgspec.json.decode(output.readline(_MAX_REPORT_BYTES), type=_Report)
        except (msgspec.DecodeError, UnicodeDecodeError):
            report = None
        if report is None or done.code != 0:
            raise ToolFailed(
                f"Could not take a snapshot of {workspace.path}: {done.stderr}. "
                "Fix that and try again."
            )
        if sandbox:  # --strict refuses a pack with broken objects, or with any missing.
            limit = f"--max-input-size={_MAX_PACK_BYTES}"
            await git.git(repo, "index-pack", "--stdin", "--strict", limit, stdin=output)
    parents = await git.git(repo, "rev-parse", f"{report.commit}^1", f"{report.commit}^2^{{tree}}")
    head, index_tree = parents.split()
    await git.git(repo, "update-ref", "--create-reflog", ref, report.commit)
    return Snapshot(
        commit=report.commit,
        head=head,
        head_branch=report.branch or None,
        index_tree=index_tree,
        complete=report.complete,
    )


async def unpack(repo: Path, snapshot: Snapshot, folder: Path) -> None:
    """Write a snapshot's files into a new folder."""
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
        await git.git(repo, "read-tree", snapshot.commit, env=env)
        await git.git(repo, "checkout-index", "--all", "--force", env=env)
