"""Snapshots are commits in the main repo that record the current state of a workspace."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Annotated, Any, Literal

import msgspec

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Operation, Snapshot, Workspace
from shepherd.domain.text import one_line
from shepherd.git import git, merging, object_facts, snapshot_script, worktree_include
from shepherd.system import processes

SCRIPT = Path(snapshot_script.__file__)
MAX_PACK_BYTES = snapshot_script.MAX_PACK_BYTES
_MAX_BACKGROUND_BYTES = 100 * 2**20  # Build output that is not ignored must not fill the repo.
_MAX_REPORT_BYTES = 4_096
_MAX_BLOCKER_CHARS = 2_000
# Loose objects can be freed one by one when a session is discarded, which packed ones cannot.
_MAX_LOOSE_OBJECTS = 2 * snapshot_script.MAX_UNTRACKED_FILES

# A `background` snapshot runs at low priority. The `final` one is taken when a session is archived.
# One for a `turn` has the same size limit, but must be done before the next turn begins.
Purpose = Literal["asked", "background", "turn", "final"]
_ObjectId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


class Report(msgspec.Struct):
    """The snapshot script's output. If it comes from a sandbox, the agent can forge any of it."""

    commit: _ObjectId
    branch: Annotated[str, msgspec.Meta(pattern=r"\A([^\x00-\x20-][^\x00-\x20]*)?\Z")]
    complete: bool
    in_progress: Operation | None = None
    # These are set only for a clone: the commit that saves its refs, and its own branch's tip.
    refs: _ObjectId | None = None
    all_refs: bool = True
    branch_tip: _ObjectId | None = None

    def new_commits(self, have: Sequence[str]) -> list[str]:
        return [commit for commit in (self.commit, self.refs) if commit and commit not in have]


async def take(workspace: Workspace, purpose: Purpose) -> Report:
    """Commit every file of a linked worktree that git does not ignore."""
    quietly = purpose == "background"
    folder = snapshot_script.Folder(workspace.path, git.environment(), in_background=quietly)
    arguments = _script_arguments(workspace, purpose)
    try:
        taken = await processes.in_thread(lambda: snapshot_script.take(folder, **arguments))
    except snapshot_script.Failed as error:
        raise _failed(workspace, str(error)) from None
    finally:
        folder.cancelled.set()
    return msgspec.convert(taken, Report)


async def take_in_sandbox(
    workspace: Workspace, purpose: Purpose, sandbox: Sequence[str], have: list[str]
) -> Report:
    """Snapshot a clone. git runs only in ``sandbox``, because the clone's config can run programs.

    The objects that the commits in ``have`` lack are imported into the main repo.
    """
    python = [os.path.realpath(sys.executable), "-I", "-S", str(SCRIPT)]
    arguments = _script_arguments(workspace, purpose)
    arguments |= {"have": have, "clone_branch": workspace.branch}
    with tempfile.TemporaryFile(buffering=0) as output:
        done = await processes.run(
            [*(["nice"] if purpose == "background" else []), *sandbox, *python],
            env=git.environment(),
            # Outside the sandbox, an empty entry in a search path must not find the agent's files.
            cwd=None if sandbox else Path(workspace.path),
            stdin=json.dumps(arguments).encode(),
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
        if report.new_commits(have):
            await import_pack(Path(workspace.repo_path), output)
    return report


async def import_tree(workspace: Workspace, sandbox: Sequence[str], tree: str) -> None:
    """Import what a tree adds to its clone's first commit. git runs only in ``sandbox``."""
    with tempfile.TemporaryFile(buffering=0) as pack:
        done = await processes.run(
            [*sandbox, "git", "pack-objects", "--quiet", "--revs", "--stdout"],
            env=git.environment(),
            stdin=git.join_lines([tree, f"^{workspace.base_commit}^{{tree}}"]),
            stdout=pack,
            timeout_s=git.TIMEOUT_S,
        )
        if done.code != 0:
            raise _failed(workspace, done.stderr)
        pack.seek(0)
        await import_pack(Path(workspace.repo_path), pack)


async def import_pack(repo: Path, pack: IO[bytes]) -> None:
    """Add the objects of an untrusted pack. It is refused if any is broken or missing."""
    count = git.objects_in(pack)
    how = ("index-pack", "--stdin") if count > _MAX_LOOSE_OBJECTS else ("unpack-objects", "-q")
    await git.git(repo, *how, "--strict", f"--max-input-size={MAX_PACK_BYTES}", stdin=pack)


async def keep(
    repo: Path, report: Report, ref: str, last: Snapshot | None, purpose: Purpose
) -> Snapshot:
    """Point ``ref`` at the commit. Earlier snapshots stay in its reflog."""
    if last is None or last.commit != report.commit or purpose == "final":
        last = await read(repo, report.commit, None)
        await git.git(repo, "update-ref", "--create-reflog", ref, report.commit)
    return msgspec.structs.replace(
        last,
        head_branch=report.branch or None,
        complete=report.complete,
        in_progress=report.in_progress,
        stale=False,
    )


def of_commit(commit: str, branch: str | None = None) -> Snapshot:
    """Describe a checkout of a commit that has no uncommitted changes."""
    return Snapshot(commit=commit, head=commit, head_branch=branch, index_tree=commit)


async def read(repo: Path, commit: str, head_branch: str | None) -> Snapshot:
    parts = (f"{commit}^1", f"{commit}^2^{{tree}}", f"{commit}^{{tree}}")
    head, index_tree, tree = (await object_facts.text(repo, "rev-parse", *parts)).split()
    return Snapshot(
        commit=commit,
        head=head,
        head_branch=head_branch,
        index_tree=index_tree,
        tree=tree,
        blocker=await blocker_of(repo, commit),
    )


async def blocker_of(repo: Path, commit: str) -> str | None:
    """Return the reason why a snapshot must not land or be pushed, if there is one."""
    title, body = await message_of(repo, commit)
    return (title == b"Snapshot" and one_line(git.shown(body), _MAX_BLOCKER_CHARS)) or None


async def with_blocker(repo: Path, commit: str, why: str) -> str:
    """Return a copy of a snapshot that is blocked from landing for the given reason."""
    headers = (await git.output(repo, "cat-file", "commit", commit)).partition(b"\n\n")[0]
    body = " ".join(filter(None, (why, await blocker_of(repo, commit))))
    copy = b"%s\n\nSnapshot\n\n%s\n" % (headers, body.encode(errors="backslashreplace"))
    return await git.git(repo, "hash-object", "-w", "-t", "commit", "--stdin", stdin=copy)


async def message_of(repo: Path, commit: str) -> tuple[bytes, bytes]:
    """Return the title and the body of a commit's message."""
    message = (await object_facts.output(repo, "cat-file", "commit", commit)).partition(b"\n\n")[2]
    title, _, body = message.partition(b"\n\n")
    return title.strip(), body


async def with_later_commits(repo: Path, snapshot: Snapshot, ref: str) -> Snapshot:
    """Add what has been committed on a snapshot's branch since it was taken, if the two merge."""
    branch = snapshot.head_branch
    tip = branch and await git.commit_of(repo, f"refs/heads/{branch}")
    if not tip or tip == snapshot.head or not await git.is_ancestor(repo, snapshot.head, tip):
        return snapshot
    [merged] = await merging.merge_all(repo, [(tip, snapshot.commit)])
    if not merged.clean:
        return snapshot
    old_index = b"\n\n".join(await message_of(repo, f"{snapshot.commit}^2"))
    index = await merging.commit(repo, f"{tip}^{{tree}}", [tip], git.shown(old_index))
    message = f"Snapshot\n\n{snapshot.blocker or ''}"
    commit = await merging.commit(repo, merged.tree, [tip, index], message)
    await git.git(repo, "update-ref", "--create-reflog", ref, commit)
    return await read(repo, commit, branch)


def _script_arguments(workspace: Workspace, purpose: Purpose) -> dict[str, Any]:
    return {
        "base": workspace.base_commit,
        "leave_out": list(map(worktree_include.path_from_stored, workspace.included)),
        "max_bytes": _MAX_BACKGROUND_BYTES if purpose in ("background", "turn") else None,
        "final": purpose == "final",
    }


def _failed(workspace: Workspace, why: str) -> ToolFailed:
    return ToolFailed(
        f"Could not take a snapshot of {workspace.path}: {why}. Fix that and try again."
    )
