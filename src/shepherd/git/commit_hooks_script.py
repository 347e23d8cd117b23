"""Runs the hooks of `git commit` in a scratch checkout, without making the commit.

It imports nothing of Shepherd's, so that it can run inside a sandbox. It reads the arguments of
`run` as JSON. After the hooks' own output, it prints `MARK` and what `run` returns, as JSON.
`git commit` itself is not used, because its `post-commit` hook would announce a commit that may
never land.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

MARK = "Result of the git hooks: "


class Refused(Exception):
    """Its arguments are the hook, its exit code, and the message that it was given."""


def git(*args: str, stdin: bytes = b"") -> str:
    argv = ["git", "--literal-pathspecs", "-c", f"core.hooksPath={os.devnull}", *args]
    done = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"`git {args[0]}` failed in the scratch checkout.")
    return os.fsdecode(done.stdout).removesuffix("\n")


def git_path(name: str) -> Path:
    return Path(git("rev-parse", "--git-path", name)).absolute()


def differing(*how: str) -> set[str]:
    listed = git("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", *how, "--")
    return set(listed.split("\0")) - {""}


def joined(paths: set[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def install(files: dict[str, tuple[str, int] | None]) -> bool:
    """Write or delete the hooks' files, and return whether that changed a tracked file."""
    edited = differing()
    for name, wanted in files.items():
        path, content = Path(name), wanted and base64.b64decode(wanted[0])
        for folder in reversed(path.parents):
            if folder.is_symlink() or folder.is_file():
                folder.unlink()
        is_the_same = wanted and path.is_file() and path.read_bytes() == content
        if wanted and is_the_same and (path.stat().st_mode ^ wanted[1]) & 0o100 == 0:
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        if wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content or b"")
            path.chmod(wanted[1])
    # Hook managers stash unstaged changes, which would bring the work's own hooks back.
    if replaced := differing() - edited:
        git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=joined(replaced))
    return bool(replaced)


class Hooks:
    def __init__(self, folder: str, names: list[str]) -> None:
        self._folder, self._names = Path(folder).absolute(), names
        self._env = os.environ | {"GIT_INDEX_FILE": str(git_path("index")), "GIT_EDITOR": ":"}

    def run(self, name: str, *args: str, message: str = "") -> None:
        if name in self._names:
            argv = ["git", "-c", f"core.hooksPath={self._folder}", "hook", "run", name, "--", *args]
            if code := subprocess.call(argv, env=self._env, stdin=subprocess.DEVNULL):
                raise Refused(name, code, message)

    def check_files(self, name: str) -> None:
        """Many formatters fix the files and then refuse. Stage their fixes, and try once more."""
        fixable = differing("--cached") - differing()
        try:
            self.run(name)
        except Refused:
            if not (fixed := fixable & differing()):
                raise
            git("update-index", "--remove", "-z", "--stdin", stdin=joined(fixed))
            print(f"\nThe {name} hook has changed files, so it runs again on those.", flush=True)
            self.run(name)

    def edit(self, message: str, source: str | None) -> str:
        """Return the message as the hooks leave it. With no ``source``, it is only checked."""
        file = git_path("COMMIT_EDITMSG")
        file.write_bytes(f"{message}\n".encode(errors="replace"))
        if source:
            self.run("prepare-commit-msg", str(file), source, message=message)
        self.run("commit-msg", str(file), message=message)
        return git("stripspace", stdin=file.read_bytes())


def run(
    *,
    folder: str,
    files: dict[str, tuple[str, int] | None],
    names: list[str],
    commit: str,
    parent: str,
    merged: str | None,
    messages: list[str],
    checked: list[str],
) -> dict[str, object]:
    """Show the hooks the changes from ``parent`` to ``commit`` as staged.

    The hooks may edit ``messages``, of which the first is that of ``commit``. ``merged`` is the
    second parent of a merge, and ``checked`` has the messages of the commits that it brings in.
    """
    git("reset", "--quiet", commit, "--")  # The set-up command may have staged something.
    has_replaced_files, hooks = install(files), Hooks(folder, names)
    unstaged = git("diff-files", "--patch", "--ignore-submodules")
    git("update-ref", "--no-deref", "HEAD", parent)
    try:
        hooks.check_files("pre-commit")
        for message in checked:
            hooks.edit(message, None)
        edited = [hooks.edit(message, "message") for message in messages[1:]]
        if merged:
            hooks.check_files("pre-merge-commit")
            git_path("MERGE_HEAD").write_text(f"{merged}\n", "ascii")
        source = "merge" if merged else "message"
        edited[:0] = [hooks.edit(message, source) for message in messages[:1]]
    except Refused as refusal:
        return {"refusal": refusal.args}
    git_path("MERGE_HEAD").unlink(missing_ok=True)
    git("update-ref", "--no-deref", "HEAD", commit)
    has_edits = git("diff-files", "--patch", "--ignore-submodules") != unstaged
    is_intact = not (has_replaced_files or has_edits or differing("--cached"))
    readable = [os.fsencode(message).decode(errors="replace") for message in edited]
    return {"tree": git("write-tree"), "messages": readable, "is_intact": is_intact}


if __name__ == "__main__":
    print(f"\n{MARK}{json.dumps(run(**json.load(sys.stdin)))}")
