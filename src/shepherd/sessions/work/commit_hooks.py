"""Runs the user's commit hooks on a commit, in a scratch checkout under the session's profile."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from shepherd.domain.session import SessionRecord
from shepherd.git import commit_hooks_script, git, hooks
from shepherd.sessions.work.scratch import CommandResult, Scratch

# A sandbox does not have Shepherd's files, so the script is passed as text.
_SOURCE = Path(commit_hooks_script.__file__).read_text("utf-8")


class Refusal(NamedTuple):
    hook: str
    code: int
    message: str  # The commit message that it refused, if it is a hook for messages.


class Report(msgspec.Struct):
    """The script's result. Hooks run code of the work, which can forge any of it."""

    refusal: Refusal | None = None
    tree: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40,64})?\Z")] = ""
    messages: list[str] = []
    is_intact: bool = False  # The checkout still has exactly the files of the commit.


async def run(
    scratch: Scratch,
    place: SessionRecord,
    installed: hooks.Installed,
    timeout_s: float,
    *,
    parent: str,
    merged: str | None = None,
    messages: Sequence[str] = (),
    checked: Sequence[str] = (),
) -> tuple[CommandResult, Report | None]:
    """Return the hooks' output, and their report unless they timed out or could not be run.

    The keyword arguments are those of `commit_hooks_script.run`.
    """
    folder, files = await installed.for_scratch(parent, sandboxed=place.sandboxed)
    order = {
        "folder": folder,
        "files": files,
        "names": installed.for_commits,
        "commit": place.own_workspace.base_commit,
        "parent": parent,
        "merged": merged,
        "messages": messages,
        "checked": checked,
    }
    argv = [os.path.realpath(sys.executable), "-I", "-S", "-c", _SOURCE]
    ran = await scratch.run(place, argv, timeout_s, stdin=json.dumps(order))
    output, mark, rest = ran.output.rpartition(f"\n{commit_hooks_script.MARK}".encode())
    if ran.code != 0 or not mark:
        return ran, None
    try:
        report = msgspec.json.decode(rest.partition(b"\n")[0], type=Report)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ran, None
    if report.refusal:
        is_valid = report.refusal.hook in installed.for_commits
    else:
        is_valid = bool(report.tree) and len(report.messages) == len(messages)
    if not is_valid:
        return ran._replace(output=output), None
    report.messages = [await _cleaned_up(installed.repo, text) for text in report.messages]
    return ran._replace(output=output), report


async def _cleaned_up(repo: Path, message: str) -> str:
    """Drop the comments that hooks add, if `git commit` would. A clone lacks that setting."""
    if await git.ask(repo, "config", "commit.cleanup") != "strip":
        return message
    return await git.git(repo, "stripspace", "--strip-comments", stdin=message.encode()) or message
