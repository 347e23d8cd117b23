"""Commits the current folder as it stands, without touching its index or any ref.

It is run as a script, so that it can run inside a sandbox, and imports nothing of Shepherd's.
It reads {base, leaveOut, pack} and prints {commit, branch, complete}, each as a line of JSON.
With `pack`, a pack of every object that `base` lacks follows.

The commit's parents are HEAD (`base` if that is unborn) and a commit of the index.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_GITLINK_MODE = "160000 "


def git(*args: str, paths: Iterable[str] = (), may_fail: bool = False) -> str:
    stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
    done = subprocess.run(["git", *args], input=stdin, capture_output=True, check=False)
    if done.returncode != 0 and not may_fail:
        sys.exit(f"`git {args[0]}` failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else ""


def listed(*args: str) -> list[str]:
    return [entry for entry in git("ls-files", "-z", *args).split("\0") if entry]


def take(base: str, leave_out: list[str], scratch: str) -> dict[str, object]:
    head = git("rev-parse", "-q", "--verify", "HEAD^{commit}", may_fail=True) or base
    with suppress(FileNotFoundError):  # A copy keeps the times that spare git a rehash.
        shutil.copy2(git("rev-parse", "--git-path", "index"), f"{scratch}/index")
    os.environ["GIT_INDEX_FILE"] = f"{scratch}/index"
    for role in ("AUTHOR", "COMMITTER"):
        os.environ[f"GIT_{role}_NAME"] = "Shepherd"
        os.environ[f"GIT_{role}_EMAIL"] = "shepherd@localhost"

    git("update-index", "--force-remove", "-z", "--stdin", paths=leave_out)
    index_tree = git("write-tree", may_fail=True) or f"{head}^{{tree}}"  # Conflicts have none.
    git("add", "--update")
    untracked = listed("--others", "--exclude-standard")
    repos = [path for path in untracked if path.endswith("/")]
    files = set(untracked) - {*repos, *leave_out}
    git("update-index", "--add", "--replace", "-z", "--stdin", paths=files)
    links = [e.partition("\t")[2] for e in listed("--stage") if e.startswith(_GITLINK_MODE)]
    repos += [path for path in links if Path(path, ".git").exists()]

    commit_tree = ("commit-tree", "--no-gpg-sign", "-p", head)
    staged = git(*commit_tree, "-m", "Index", index_tree)
    return {
        "commit": git(*commit_tree, "-p", staged, "-m", "Snapshot", git("write-tree")),
        "branch": git("symbolic-ref", "-q", "HEAD", may_fail=True).removeprefix("refs/heads/"),
        "complete": not repos,
    }


def main() -> None:
    asked = json.loads(sys.stdin.readline())
    with tempfile.TemporaryDirectory() as scratch:
        taken = take(asked["base"], asked["leaveOut"], scratch)
    print(json.dumps(taken), flush=True)
    if asked["pack"]:
        wanted = f"{taken['commit']}\n^{asked['base']}\n".encode()
        argv = ["git", "pack-objects", "--quiet", "--revs", "--stdout"]
        sys.exit(subprocess.run(argv, input=wanted, check=False).returncode)


if __name__ == "__main__":
    main()
