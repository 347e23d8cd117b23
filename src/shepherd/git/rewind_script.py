"""Changes a workspace's files, index and HEAD from one snapshot to another.

It imports nothing of Shepherd's, so that it can run inside a sandbox. It reads the arguments of
`rewind` as JSON, and prints how many files it has set aside. It works on a copy of the index, so it
leaves no lock of git's behind if it is killed, and it can be run again from a new snapshot.

No snapshot has ignored files, so none is ever overwritten or deleted. One that is in the way, or
that would stop being ignored, moves into `ASIDE`. It moves back once its place is free and ignored.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ASIDE = ".shepherd-set-aside"
UNTOUCHED = 3  # The exit code if it has failed before it changed anything.
_GITLINK = "160000"
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


class Failed(Exception):
    pass


class Refused(Exception):
    pass


def _git(*args: str, index: Path | None = None, stdin: bytes = b"", check: bool = True) -> str:
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    argv = ["git", *_NO_HOOKS, *args]
    done = subprocess.run(argv, env=env, input=stdin, capture_output=True, check=False)
    if check and done.returncode != 0:
        raise Failed(f"`git {args[0]}` failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def _paths(output: str) -> list[str]:
    return [path for path in output.split("\0") if path]


def _untracked(index: Path) -> set[str]:
    return set(_paths(_git("ls-files", "-z", "--others", "--exclude-standard", index=index)))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        below = (Path(parent, name) for name in (*folders, *files))
        yield from (path for path in below if not _is_folder(path))


def _in_the_way(present: str, target: str) -> set[Path]:
    """List the files outside the present snapshot that writing the target's would destroy."""
    fields = _paths(_git("diff-tree", "-r", "-z", "--raw", "--no-renames", present, target))
    changes = [(fields[n].split(), Path(fields[n + 1])) for n in range(0, len(fields), 2)]
    found = set()
    for about, path in changes:
        if about[4] != "A":
            continue
        blocking = next((p for p in [*reversed(path.parents), path] if not _is_folder(p)), None)
        if blocking is None and about[1] != _GITLINK:
            found |= set(_files_below(path))
        elif blocking and os.path.lexists(blocking):
            found.add(blocking)
    return found - {path for about, path in changes if about[4] == "D"}


def _set_aside(paths: set[Path], folder: Path) -> None:
    for path in paths:
        if not folder.exists():
            folder.mkdir(parents=True)
            Path(ASIDE, ".gitignore").write_text("*\n")
        os.renames(path, folder / path)


def _bring_back() -> None:
    for folder in sorted(filter(_is_folder, Path(ASIDE).glob("*")), reverse=True):
        names = (path.relative_to(folder) for path in _files_below(folder))
        free = b"".join(os.fsencode(name) + b"\0" for name in names if not os.path.lexists(name))
        for name in _paths(_git("check-ignore", "-z", "--stdin", stdin=free, check=False)):
            with suppress(OSError):
                os.renames(folder / name, name)
    if [path.name for path in Path(ASIDE).glob("*")] == [".gitignore"]:
        shutil.rmtree(ASIDE)


def _prepare(index: Path, copy: Path, present: str, switch: tuple[str, ...]) -> None:
    """Make an index of the present files, and check that they can be replaced."""
    if Path(f"{index}.lock").exists():
        raise Failed(f"another git command is running, or has left {index}.lock behind")
    for leftover in (copy, Path(f"{copy}.lock")):
        leftover.unlink(missing_ok=True)
    if index.exists():
        shutil.copy2(index, copy)  # What it knows of each file spares git from reading them all.
    _git("read-tree", "--reset", present, index=copy)
    _git("update-index", "-q", "--refresh", index=copy, check=False)
    _git("read-tree", "--dry-run", *switch, index=copy)


def rewind(
    *, present: str, target: str, index_tree: str, head: str, branch: str | None, keep: list[str]
) -> int:
    """``keep`` lists the files that stay out of snapshots even if git does not ignore them."""
    index = Path(_git("rev-parse", "--git-path", "index").removesuffix("\n")).absolute()
    copy = index.with_name("shepherd-rewind-index")
    switch = ("-m", "-u", "--no-recurse-submodules", present, target)
    try:
        _prepare(index, copy, present, switch)
        untracked, in_the_way = _untracked(copy), _in_the_way(present, target)
    except (Failed, OSError) as error:
        raise Refused(error) from None
    aside = Path(ASIDE, str(time.time_ns() // 1_000_000))
    _set_aside(in_the_way, aside)
    _git("read-tree", *switch, index=copy)
    exposed = set(map(Path, _untracked(copy) - untracked - set(keep)))
    _set_aside(exposed, aside)
    _git("read-tree", "--reset", index_tree, index=copy)
    _git("update-index", "-q", "--refresh", index=copy, check=False)
    copy.replace(index)
    why = ("-m", "shepherd: rewind")
    if branch:
        _git("update-ref", *why, f"refs/heads/{branch}", head)
        _git("symbolic-ref", *why, "HEAD", f"refs/heads/{branch}")
    else:
        _git("update-ref", *why, "--no-deref", "HEAD", head)
    _bring_back()
    return len(in_the_way | exposed)


def main() -> None:
    try:
        print(rewind(**json.load(sys.stdin)))
    except Refused as error:
        print(error, file=sys.stderr)
        sys.exit(UNTOUCHED)
    except (Failed, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
