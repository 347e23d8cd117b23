"""Runs the repo's clean filters over commits that were made without them.

A clone has none of the user's filters, because they can hold keys, as git-crypt's does. Its commits
are therefore rewritten on import into the main repo, as if they had been made there.
"""

import os
import tempfile
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.domain.text import listing, one_line
from shepherd.git import filtered_files, git, lfs
from shepherd.git.filtered_files import FilteredFile, NewHistory
from shepherd.git.snapshot_script import quoted
from shepherd.system.processes import Finished

_IMPORT_REF = b"refs/shepherd/importing"
_COMPARED_BYTES = 2**20
_HEADER_BYTES = 10


class FilterFailed(ToolFailed):
    pass


class Cleaned(NamedTuple):
    blob: str
    # The agent saw the stored form, such as ciphertext, and changed that as if it were the content.
    edited_stored_form: bool = False


class CleanFilters:
    """Caches each result, so that a slow or non-deterministic filter runs once for each file."""

    def __init__(self) -> None:
        self._cleaned: dict[FilteredFile, Cleaned] = {}

    async def rewrite(self, repo: Path, history: NewHistory) -> dict[str, str]:
        """Map each commit that must be rewritten to its replacement. Raises FilterFailed."""
        files = [file for file in history.all_files if file not in self._cleaned]
        if problem := await filtered_files.missing_filter(repo, files):
            raise FilterFailed(problem)
        pointers = await lfs.pointers_among(repo, files)
        stored = {(file.driver, file.blob) for file in history.replaced}
        stored |= {(lfs.DRIVER, blob) for blob in pointers}
        earlier = {file.path: file for file in history.replaced}
        for file in files:
            if (file.driver, file.blob) in stored:
                self._cleaned[file] = Cleaned(file.blob)
            else:
                self._cleaned[file] = await _clean(repo, file, earlier.get(file.path))
        return await self._rewrite_commits(repo, history)

    def blocker(self, history: NewHistory, commit: str) -> str | None:
        """Return the reason why a commit must not land even after the rewrite, if there is one."""
        files = (f for f in history.files.get(commit, ()) if self._cleaned[f].edited_stored_form)
        if not (names := [git.shown(file.path) for file in files]):
            return None
        return (
            f"The agent edited {listing(names)} in the form in which git stores it (encrypted, or "
            "as an LFS pointer), which would corrupt it. Have the agent undo that or write the "
            "whole file anew, or use a `trusted` session on this machine."
        )

    async def _rewrite_commits(self, repo: Path, history: NewHistory) -> dict[str, str]:
        marks: dict[str, str] = {}
        replacements = {}
        for commit, parents in history.parents.items():
            files = [f for f in history.files.get(commit, ()) if self._cleaned[f].blob != f.blob]
            if files or any(parent in marks for parent in parents):
                marks[commit], replacements[commit] = f":{len(marks) + 1}", files
        if not marks:
            return {}
        commands = []
        for commit, content in (await git.read_objects(repo, marks)).items():
            head, _, message = content.partition(b"\n\n")
            tree, *headers = head.split(b"\n")
            commands += [b"reset " + _IMPORT_REF, b"commit " + _IMPORT_REF]
            commands.append(f"mark {marks[commit]}".encode())
            # The signature is dropped, because it would not match the rewritten commit.
            for kept in (b"author ", b"committer ", b"encoding "):
                commands += [line for line in headers if line.startswith(kept)][:1]
            commands.append(b"data %d\n%s" % (len(message), message))
            for number, parent in enumerate(history.parents[commit]):
                keyword = "merge" if number else "from"
                commands.append(f"{keyword} {marks.get(parent, parent)}".encode())
            commands.append(b'M 040000 %s ""' % tree.removeprefix(b"tree "))
            for file in replacements[commit]:
                entry = f"M {file.mode} {self._cleaned[file].blob} ".encode()
                commands.append(entry + quoted(os.fsencode(file.path)))
        commands += [f"get-mark {mark}".encode() for mark in marks.values()]
        # Resetting the ref keeps fast-import from writing it.
        commands += [b"reset " + _IMPORT_REF, b""]
        how = ("--quiet", "--date-format=raw-permissive")
        made = await git.git(repo, "fast-import", *how, stdin=b"\n".join(commands))
        return dict(zip(marks, made.split(), strict=True))


async def _clean(repo: Path, file: FilteredFile, earlier: FilteredFile | None) -> Cleaned:
    if filtered_files.is_git_crypt(file.driver):
        is_empty = not await git.start_of_blob(repo, file.blob, 1)
        if not is_empty and await filtered_files.is_encrypted(repo, file.blob):
            return Cleaned(file.blob, edited_stored_form=not await _can_be_smudged(repo, file))
    cleaned = await _run_clean(repo, file)
    content = await git.start_of_blob(repo, file.blob, _COMPARED_BYTES)
    if file.driver == lfs.DRIVER:
        return Cleaned(cleaned, edited_stored_form=lfs.POINTER_START in content[:1_024])
    stored = earlier and await git.start_of_blob(repo, earlier.blob, _COMPARED_BYTES)
    if earlier and stored and (content.startswith(stored[:_HEADER_BYTES]) or stored in content):
        # If the filter leaves its own output unchanged, the stored form is safe to edit.
        return Cleaned(cleaned, edited_stored_form=await _run_clean(repo, earlier) != earlier.blob)
    return Cleaned(cleaned)


async def _run_clean(repo: Path, file: FilteredFile) -> str:
    store = ("hash-object", "-w", "--stdin", f"--path={file.path}")
    with tempfile.TemporaryFile() as content:
        await git.write_output(repo, "cat-file", "blob", file.blob, into=content)
        content.seek(0)
        done = await _with_filter(repo, file, *store, stdin=content)
    if done.code != 0:
        raise FilterFailed(
            f"The git filter `{file.driver}` failed on {git.shown(file.path)}. Fix it first. "
            f"It says: {one_line(done.stderr, 600)}"
        )
    return done.stdout.decode().strip()


async def _can_be_smudged(repo: Path, file: FilteredFile) -> bool:
    read = ("cat-file", "--filters", f"--path={file.path}", file.blob)
    return (await _with_filter(repo, file, *read)).code == 0


async def _with_filter(
    repo: Path, file: FilteredFile, *args: str, stdin: bytes | IO[bytes] = b""
) -> Finished:
    """Run git in a work tree where the file has its filter, whatever the user's attributes say.

    The work tree links to the user's own files. If the filter is a script in the repo, the user's
    version of it runs, and never the agent's.
    """
    git_dir = await git.git(repo, "rev-parse", "--absolute-git-dir")
    hidden = (".git", ".gitattributes", PurePosixPath(file.path).parts[0])
    with tempfile.TemporaryDirectory() as scratch:
        for entry in repo.iterdir():
            if entry.name not in hidden:
                Path(scratch, entry.name).symlink_to(entry)
        Path(scratch, ".gitattributes").write_text(f"* filter={file.driver} -text\n", "utf-8")
        env = git.config_variables({f"filter.{file.driver}.required": "true"})
        env |= {"GIT_DIR": git_dir, "GIT_WORK_TREE": scratch}
        return await git.attempt(Path(scratch), *args, stdin=stdin, env=env)
