"""Commits a folder as it stands, without touching its index or any ref.

It imports nothing of Shepherd's, so that it can run as a script inside a sandbox. It then reads
the arguments of `take` and `have` as a line of JSON, and prints what `take` returns as another.
A pack of the objects that the commits in `have` lack follows. Jobs on nodes that an older release
started run this file too, so a new argument needs a default.

The snapshot's parents are HEAD (`base` if that is unborn) and a commit of the index. The body of
the snapshot's message, if it has one, says why it may not land. The body of the index commit's
message holds the sparse-checkout patterns. The same work gives the same commit. Only `git status`
reads the whole index, and nothing writes one.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

TIMEOUT_S = 600
MAX_FILE_BYTES = 256 * 2**20
MAX_TOTAL_BYTES = 2**30
MAX_UNTRACKED_FILES = 20_000
MAX_PACK_BYTES = 2 * 2**30
MAX_REFS = 1_000
# A file in a clone's `.git` that lists the tags it started with, in the format of packed-refs.
BASE_TAGS = "info/base-tags"

_GITLINK, _ABSENT = b"160000", b"000000"
_IMPORT_REF = b"refs/shepherd/importing"
_CHECK_EVERY_S = 0.5
_FIRST_PIPE_SEARCH_S = 2
_MAX_NAMED = 10
_BACKGROUND_NICENESS = 10
_OPERATIONS = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisect",
}

Changes = dict[bytes, bytes | None]  # For each path its mode and object, or None if it is gone.


class Failed(Exception):
    pass


class Folder:
    def __init__(self, path: str, env: Mapping[str, str], *, in_background: bool = False) -> None:
        self.path, self._env = Path(path), {**env, "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        self._in_background = in_background
        # Another thread can set this to kill the running command.
        self.cancelled = threading.Event()
        self.warnings = b""  # What the last command wrote to standard error.

    @property
    def git_dir(self) -> Path:
        if (dot_git := self.path / ".git").is_file():
            return self.path / os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir: ").strip()
        return dot_git

    def git(self, *args: str, stdin: bytes = b"", index: str | None = None) -> bytes:
        try:
            with tempfile.TemporaryFile() as given:
                given.write(stdin)
                given.seek(0)
                with subprocess.Popen(
                    ["git", *args],
                    cwd=self.path,
                    env=self._env | ({"GIT_INDEX_FILE": index} if index else {}),
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                ) as process:
                    if self._in_background:  # `nice` would be one more program to load.
                        with suppress(OSError):
                            os.setpriority(os.PRIO_PGRP, process.pid, _BACKGROUND_NICENESS)
                    output, self.warnings = self._wait_for(process, args[0])
        except OSError as error:
            raise Failed(f"`git {args[0]}` failed: {error}") from None
        if process.returncode != 0:
            stderr = self.warnings.decode(errors="replace").strip()
            raise Failed(f"`git {args[0]}` failed: {stderr}")
        return output

    def _wait_for(self, process: subprocess.Popen[bytes], command: str) -> tuple[bytes, bytes]:
        started_at, search_at_s = time.monotonic(), float(_FIRST_PIPE_SEARCH_S)
        try:
            while not self.cancelled.is_set():
                with suppress(subprocess.TimeoutExpired):
                    return process.communicate(timeout=_CHECK_EVERY_S)
                if (waited_s := time.monotonic() - started_at) > TIMEOUT_S:
                    raise Failed(f"`git {command}` did not answer within {TIMEOUT_S} s")
                if waited_s > search_at_s:
                    search_at_s = waited_s * 2
                    self._refuse_named_pipes()
            raise Failed("it was cancelled")
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _refuse_named_pipes(self) -> None:
        """Fail if a file that git reads, such as `.gitignore`, is a named pipe. git would hang."""
        for parent, _, names in os.walk(self.path):
            inside_git_dir = Path(parent).is_relative_to(self.path / ".git")
            for name in names:
                if (inside_git_dir or name.startswith(".git")) and Path(parent, name).is_fifo():
                    shown = _shown(os.fsencode(Path(parent, name).relative_to(self.path)))
                    raise Failed(f"{shown} is a named pipe, which git cannot read")


class Status:
    """How the index differs from HEAD, and the files from the index."""

    def __init__(self, folder: Folder) -> None:
        self.headers: dict[bytes, bytes] = {}
        self.staged: Changes = {}
        # The values are the index entries, which git needs to decide on modes and line endings.
        self.edited: Changes = {}
        self.untracked: set[bytes] = set()
        self.deleted: list[bytes] = []
        self.repos: list[bytes] = []
        self.has_conflicts = False
        how = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames")
        what = ("--untracked-files=all", "--ignore-submodules=dirty")
        for entry in folder.git("status", *how, *what).split(b"\0"):
            self._read(entry[:1], entry[2:])

    def _read(self, kind: bytes, rest: bytes) -> None:
        if kind == b"#":
            name, _, self.headers[name] = rest.partition(b" ")
        elif kind == b"?" and rest.endswith(b"/"):
            self.repos.append(rest)
        elif kind == b"?":
            self.edited[rest] = None
            self.untracked.add(rest)
        elif kind == b"u":
            *_, on_disk, _, _, _, path = rest.split(b" ", 9)
            self.has_conflicts = True
            self._note_file(path, on_disk, None)
        elif kind == b"1":
            states, _, _, mode, on_disk, _, blob, path = rest.split(b" ", 7)
            indexed = None if mode == _ABSENT else mode + b" " + blob
            if states[:1] != b".":
                self.staged[path] = indexed
            if states[1:] != b".":
                self._note_file(path, on_disk, indexed)

    def _note_file(self, path: bytes, mode_on_disk: bytes, indexed: bytes | None) -> None:
        if mode_on_disk == _ABSENT:
            self.deleted.append(path)
        else:
            self.edited[path] = indexed


class Refs:
    """A clone's branches, tags and stashes, which the main repo does not share."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.tips: dict[bytes, bytes] = {}  # For each ref, its commit.
        self.files: dict[bytes, bytes] = {b"refs": b"", b"stash": b""}
        self.complete = True
        base_tags = folder.git_dir / BASE_TAGS
        given = set(base_tags.read_bytes().splitlines()) if base_tags.is_file() else set()
        ref_format = (
            "--format=%(objectname) %(refname)%00%(objecttype)%00%(*objecttype) %(*objectname)"
        )
        listed = [line.split(b"\0") for line in folder.git("for-each-ref", ref_format).splitlines()]
        own = [ref for ref in listed if ref[0] not in given]
        for line, kind, tagged in own[:MAX_REFS]:
            self._add(line, kind, tagged)
        self.complete &= len(own) <= MAX_REFS

    def _add(self, line: bytes, kind: bytes, tagged: bytes) -> None:
        target, name = line.split(b" ")
        if name == b"refs/stash":
            walk = ("--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--")
            entries = self._folder.git("log", *walk).splitlines() or [target + b" Stash"]
            self.complete &= len(entries) <= MAX_REFS
            for number, entry in enumerate(entries[:MAX_REFS]):
                self.tips[b"stash@{%d}" % number] = entry.split(b" ")[0]
                self.files[b"stash"] += entry + b"\n"
            return
        if kind == b"commit":
            self.tips[name] = target
        elif tagged.startswith(b"commit "):
            self.tips[name] = tagged.removeprefix(b"commit ")
            self.files[b"tags/" + target] = self._folder.git("cat-file", "tag", target.decode())
        else:
            self.complete = False
            return
        self.files[b"refs"] += line + b"\n"

    def as_files(self) -> Iterable[bytes]:
        yield b"deleteall"
        for name, content in self.files.items():
            yield b"M 100644 inline %s\ndata %d\n%s" % (name, len(content), content)


def take(
    folder: Folder,
    *,
    base: str,
    leave_out: list[str],
    max_bytes: int | None,
    final: bool,
    clone_branch: str | None = None,
) -> dict[str, object]:
    """Take a snapshot. With ``clone_branch``, also save all the clone's refs in a second commit."""
    status, left_out = Status(folder), dict.fromkeys(map(os.fsencode, leave_out))
    sizes = {path: _size(folder, path) for path in status.edited if path not in left_out}
    too_large = _drop_over_limits(folder, sizes, status.untracked)
    if max_bytes and sum(sizes.values()) > max_bytes:
        raise Failed(f"its changed files hold over {max_bytes // 2**20} MB")
    unborn = status.headers[b"branch.oid"] == b"(initial)"
    head = base.encode() if unborn else status.headers[b"branch.oid"]
    date = folder.git("rev-list", "--timestamp", "-1", head.decode(), "--").split()[0]
    staged = status.staged | left_out
    stored, unfiltered = _store_files(folder, {path: status.edited[path] for path in sizes})
    files = staged | dict.fromkeys(status.deleted) | stored
    blockers = " ".join(filter(None, (too_large, unfiltered))).encode()

    def commit(mark: int, message: bytes, *parents: bytes) -> Iterable[bytes]:
        yield b"commit %s\nmark :%d" % (_IMPORT_REF, mark)
        yield b"committer Shepherd <shepherd@localhost> %s +0000" % date
        yield b"data %d\n%s\nfrom %s" % (len(message), message, parents[0])
        yield from (b"merge " + parent for parent in parents[1:])

    def changed(changes: Changes) -> Iterable[bytes]:
        yield from [b"deleteall"] if unborn else []
        yield from (b"D " + quoted(path) for path, now in changes.items() if now is None)
        yield from (b"M %s %s" % (now, quoted(path)) for path, now in changes.items() if now)

    message = b"Snapshot\n\n%s\n" % blockers if blockers else b"Snapshot\n"
    commands = [*commit(1, b"Index\n\n" + sparse_checkout(folder), head), *changed(staged)]
    commands += [*commit(2, message, head, b":1"), *changed(files), b"get-mark :2"]
    if refs := Refs(folder) if clone_branch else None:
        tips = dict.fromkeys([head, *refs.tips.values()])
        commands += [*commit(3, b"Refs\n", *tips), *refs.as_files(), b"get-mark :3"]
    # Resetting the ref keeps fast-import from writing it.
    commands += [b"reset " + _IMPORT_REF, b""]
    made = folder.git("fast-import", "--quiet", stdin=b"\n".join(commands)).decode().split()
    branch = status.headers[b"branch.head"]
    may_have_submodules = final or (folder.path / ".gitmodules").exists()
    taken: dict[str, object] = {
        "commit": made[0],
        "branch": "" if branch == b"(detached)" else branch.decode(errors="replace"),
        "complete": not (status.repos or (may_have_submodules and _has_submodules(folder))),
        "in_progress": _operation(folder) or ("merge" if status.has_conflicts else None),
    }
    if refs:
        own = refs.tips.get(os.fsencode(f"refs/heads/{clone_branch}"))
        taken |= {"refs": made[1], "all_refs": refs.complete, "branch_tip": own and own.decode()}
    return taken


def sparse_checkout(folder: Folder) -> bytes:
    """Return `full`, or else `cone` or `patterns`, and on the following lines the patterns."""
    if not (patterns := folder.git_dir / "info/sparse-checkout").is_file():
        return b"full\n"
    read = ("config", "--type=bool", "--default=false")
    if folder.git(*read, "core.sparseCheckout") != b"true\n":
        return b"full\n"
    is_cone = folder.git(*read, "core.sparseCheckoutCone") == b"true\n"
    return (b"cone\n" if is_cone else b"patterns\n") + patterns.read_bytes().replace(b"\0", b"")


def quoted(path: bytes) -> bytes:
    return b'"%s"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def _drop_over_limits(folder: Folder, sizes: dict[bytes, int], untracked: set[bytes]) -> str:
    """Remove files from ``sizes`` until the rest fit the limits, and describe what was removed.

    Untracked files are removed a folder at a time, largest first, so that a build folder or a data
    set is left out while the source files beside it are kept.
    """
    names = []
    for path in [path for path, size in sizes.items() if size > MAX_FILE_BYTES]:
        names.append(f"{_shown(path)} ({sizes.pop(path) // 2**20:,} MB)")
    count, total = len(untracked & sizes.keys()), sum(sizes.values())
    if count > MAX_UNTRACKED_FILES or total > MAX_TOTAL_BYTES:
        groups = _by_folder(folder, sizes, untracked)

        def share_of_limit(name: bytes) -> float:
            by_count = len(groups[name]) / MAX_UNTRACKED_FILES
            return max(by_count, sum(map(sizes.__getitem__, groups[name])) / MAX_TOTAL_BYTES)

        for name in sorted(groups, key=share_of_limit, reverse=True):
            group_count = len(untracked.intersection(groups[name]))
            if total > MAX_TOTAL_BYTES or (count > MAX_UNTRACKED_FILES and group_count):
                group_bytes = sum(map(sizes.pop, groups[name]))
                count, total = count - group_count, total - group_bytes
                files = f"{group_count:,} files, " if group_count > 1 else ""
                names.append(f"{_shown(name)} ({files}{group_bytes // 2**20:,} MB)")
    if not names:
        return ""
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return (
        f"The snapshot leaves out {', '.join(names[:_MAX_NAMED])}{more}. It takes uncommitted "
        f"files of up to {MAX_FILE_BYTES // 2**20} MB each and {MAX_TOTAL_BYTES // 2**30} GB in "
        f"all, and up to {MAX_UNTRACKED_FILES:,} untracked ones. Have the agent ignore, remove or "
        "commit them."
    )


def _by_folder(
    folder: Folder, paths: Iterable[bytes], untracked: set[bytes]
) -> dict[bytes, list[bytes]]:
    """Group untracked files by their outermost untracked folder, or else by their own folder."""
    others = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    new_folders = {name for name in folder.git(*others).split(b"\0") if name.endswith(b"/")}
    groups: dict[bytes, list[bytes]] = defaultdict(list)
    for path in paths:
        above = [path[: slash.end()] for slash in re.finditer(b"/", path)]
        loose = b"the new files in " + (above[-1] if above else b"the top folder")
        name = next((name for name in above if name in new_folders), loose)
        groups[name if path in untracked else path].append(path)
    return groups


def _store_files(folder: Folder, edited: Changes) -> tuple[Changes, str]:
    """Store these files as `git add` would. Also return a message if a filter failed."""
    if not edited:
        return {}, ""
    with tempfile.TemporaryDirectory() as scratch:
        index, update = f"{scratch}/index", ("update-index", "--no-split-index", "-z")
        if known := b"".join(b"%s\t%s\0" % (was, path) for path, was in edited.items() if was):
            folder.git(*update, "--index-info", stdin=known, index=index)
        paths = b"".join(path + b"\0" for path in edited)
        folder.git(*update, "--add", "--remove", "--replace", "--stdin", stdin=paths, index=index)
        # Unless a filter is marked as required, git only warns, and stores the file unfiltered.
        failed = re.search(rb"external filter '(.*)' failed", folder.warnings)
        problem = f"The git filter `{_shown(failed[1])}` failed. Fix it first." if failed else ""
        return dict.fromkeys(edited) | _entries(folder, index), problem


def _entries(folder: Folder, index: str | None = None) -> Changes:
    listing = folder.git("ls-files", "-z", "--stage", index=index).split(b"\0")
    entries = (entry.split(b"\t", 1) for entry in listing if entry)
    return {path: about.rsplit(b" ", 1)[0] for about, path in entries}


def _has_submodules(folder: Folder) -> bool:
    """Detect a submodule with files in its folder. git hides them even if it is not checked out."""
    links = (path for path, about in _entries(folder).items() if (about or b"")[:6] == _GITLINK)
    return any(any((folder.path / os.fsdecode(path)).glob("*")) for path in links)


def _operation(folder: Folder) -> str | None:
    git_dir = folder.git_dir
    return next((name for mark, name in _OPERATIONS.items() if (git_dir / mark).exists()), None)


def _size(folder: Folder, path: bytes) -> int:
    with suppress(OSError):
        return (folder.path / os.fsdecode(path)).lstat().st_size
    return 0


def _shown(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def main() -> None:
    asked = json.loads(sys.stdin.readline())
    have, folder = asked.pop("have"), Folder(".", os.environ)
    try:
        taken = take(folder, **asked)
        new = [taken[key] for key in ("commit", "refs") if key in taken and taken[key] not in have]
        wanted = "".join([*(f"{c}\n" for c in new), *(f"^{c}\n" for c in have)]).encode()
        measure = ("rev-list", "--objects", "--disk-usage", "--stdin")
        if new and int(folder.git(*measure, stdin=wanted)) > MAX_PACK_BYTES:
            raise Failed(f"its new commits hold over {MAX_PACK_BYTES // 2**30} GB")
    except Failed as error:
        sys.exit(str(error))
    print(json.dumps(taken), flush=True)
    if new:
        argv = ["git", "pack-objects", "--quiet", "--revs", "--stdout"]
        sys.exit(subprocess.run(argv, input=wanted, check=False).returncode)


if __name__ == "__main__":
    main()
