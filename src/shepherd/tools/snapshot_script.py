"""Commits a folder as it stands, without touching its index or any ref.

It imports nothing of Shepherd's, so that it can run as a script inside a sandbox. It then reads
the arguments of `take` and `have` as a line of JSON, and prints what `take` returns as another.
A pack of the objects that the commits in `have` lack follows.

The commit's parents are HEAD (`base` if that is unborn) and a commit of the index. The same work
gives the same commit. Only `git status` reads the whole index, and nothing writes one.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

TIMEOUT_S = 600
_GITLINK, _ABSENT = b"160000", b"000000"
_IMPORT_REF = b"refs/shepherd/importing"

Changes = dict[bytes, bytes | None]  # For each path its mode and object, or None if it is gone.


class Failed(Exception):
    pass


class Folder:
    def __init__(self, path: str, env: Mapping[str, str], *, in_background: bool = False) -> None:
        self.path, self._env = Path(path), {**env, "GIT_OPTIONAL_LOCKS": "0"}
        self._git = ["nice", "git"] if in_background else ["git"]

    def git(self, *args: str, stdin: bytes = b"", index: str | None = None) -> bytes:
        try:
            done = subprocess.run(
                [*self._git, *args],
                cwd=self.path,
                env=self._env | ({"GIT_INDEX_FILE": index} if index else {}),
                input=stdin,
                capture_output=True,
                timeout=TIMEOUT_S,
                start_new_session=True,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failed(f"`git {args[0]}` failed: {error}") from None
        if done.returncode != 0:
            raise Failed(f"`git {args[0]}` failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout


class Status:
    """How the index differs from HEAD, and the files from the index."""

    def __init__(self, folder: Folder) -> None:
        self.headers: dict[bytes, bytes] = {}
        self.staged: Changes = {}
        self.edited: Changes = {}  # With what the index has, which decides on modes and line ends.
        self.deleted: list[bytes] = []
        self.repos: list[bytes] = []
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
        elif kind == b"u":
            *_, on_disk, _, _, _, path = rest.split(b" ", 9)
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


def take(
    folder: Folder, *, base: str, leave_out: list[str], max_bytes: int | None, final: bool
) -> dict[str, object]:
    """Only a ``final`` one looks through the whole index for submodules."""
    status, left_out = Status(folder), dict.fromkeys(map(os.fsencode, leave_out))
    edited = {path: was for path, was in status.edited.items() if path not in left_out}
    if max_bytes and sum(_size(folder, path) for path in edited) > max_bytes:
        raise Failed(f"its changed files hold over {max_bytes // 2**20} MB")
    unborn = status.headers[b"branch.oid"] == b"(initial)"
    head = base.encode() if unborn else status.headers[b"branch.oid"]
    date = folder.git("rev-list", "--timestamp", "-1", head.decode(), "--").split()[0]
    staged = status.staged | left_out
    files = staged | dict.fromkeys(status.deleted) | _stored(folder, edited)

    def commit(mark: int, title: bytes, changes: Changes, *more_parents: bytes) -> Iterable[bytes]:
        yield b"commit %s\nmark :%d" % (_IMPORT_REF, mark)
        yield b"committer Shepherd <shepherd@localhost> %s +0000" % date
        yield b"data %d\n%s\nfrom %s" % (len(title), title, head)
        yield from (b"merge " + parent for parent in more_parents)
        yield from [b"deleteall"] if unborn else []
        yield from (b"D " + _quoted(path) for path, now in changes.items() if now is None)
        yield from (b"M %s %s" % (now, _quoted(path)) for path, now in changes.items() if now)

    orders = [*commit(1, b"Index\n", staged), *commit(2, b"Snapshot\n", files, b":1")]
    orders += [b"get-mark :2", b"reset " + _IMPORT_REF, b""]  # So that no ref is written.
    branch = status.headers[b"branch.head"]
    return {
        "commit": folder.git("fast-import", "--quiet", stdin=b"\n".join(orders)).decode().strip(),
        "branch": "" if branch == b"(detached)" else branch.decode(errors="replace"),
        "complete": not (status.repos or (final and _has_submodules(folder))),
    }


def _stored(folder: Folder, edited: Changes) -> Changes:
    """Store these files as `git add` would, through an index that holds nothing else."""
    if not edited:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        index, update = f"{scratch}/index", ("update-index", "--no-split-index", "-z")
        if known := b"".join(b"%s\t%s\0" % (was, path) for path, was in edited.items() if was):
            folder.git(*update, "--index-info", stdin=known, index=index)
        paths = b"".join(path + b"\0" for path in edited)
        folder.git(*update, "--add", "--remove", "--replace", "--stdin", stdin=paths, index=index)
        return dict.fromkeys(edited) | _entries(folder, index)


def _entries(folder: Folder, index: str | None = None) -> Changes:
    listing = folder.git("ls-files", "-z", "--stage", index=index).split(b"\0")
    entries = (entry.split(b"\t", 1) for entry in listing if entry)
    return {path: about.rsplit(b" ", 1)[0] for about, path in entries}


def _has_submodules(folder: Folder) -> bool:
    links = (path for path, about in _entries(folder).items() if (about or b"")[:6] == _GITLINK)
    return any((folder.path / os.fsdecode(path) / ".git").exists() for path in links)


def _size(folder: Folder, path: bytes) -> int:
    with suppress(OSError):
        return (folder.path / os.fsdecode(path)).lstat().st_size
    return 0


def _quoted(path: bytes) -> bytes:
    return b'"%s"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def main() -> None:
    asked = json.loads(sys.stdin.readline())
    have, folder = asked.pop("have"), Folder(".", os.environ)
    try:
        taken = take(folder, **asked)
    except Failed as error:
        sys.exit(str(error))
    print(json.dumps(taken), flush=True)
    if taken["commit"] not in have:
        wanted = "".join([f"{taken['commit']}\n", *(f"^{commit}\n" for commit in have)])
        argv = ["git", "pack-objects", "--quiet", "--revs", "--stdout"]
        sys.exit(subprocess.run(argv, input=wanted.encode(), check=False).returncode)


if __name__ == "__main__":
    main()
