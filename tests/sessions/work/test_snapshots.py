import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepherd.git import snapshot_script

ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
ENV |= {f"GIT_{role}_{part}": "t" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
FIRST = {"a": b"a\n", "d/b": b"b\n", "crlf.txt": b"one\r\n", ".gitignore": b"*.log\n"}
PATHS = st.sampled_from(["a", "a/in", "d", "d/b", "crlf.txt", "new.txt", "x.log", ' "q"\\\n*'])
GIT = {"add": "add -f", "intend": "add -N", "unstage": "rm -rf --cached", "commit": "commit -m x"}
STEPS = st.tuples(st.sampled_from(["write", "write", "remove", "link", "chmod", *GIT]), PATHS)


def git(repo, *args):
    argv = ["git", "--literal-pathspecs", *args]
    return subprocess.run(argv, cwd=repo, env=ENV, capture_output=True, check=False).stdout.strip()


def clear(repo, name):
    for path in (repo / name.split("/")[0], repo / name):
        if path.is_symlink() or path.is_file():
            path.unlink()
    shutil.rmtree(repo / name, ignore_errors=True)
    (repo / name).parent.mkdir(exist_ok=True)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(STEPS, min_size=3, max_size=8))
def test_a_snapshot_holds_what_git_add_would_and_touches_nothing(tmp_path_factory, steps):
    repo = tmp_path_factory.mktemp("repo")
    for name, content in FIRST.items():
        clear(repo, name)
        (repo / name).write_bytes(content)
    for words in ("init --template=", "add .", "commit -m First", "config core.autocrlf input"):
        git(repo, *words.split())
    for number, (step, name) in enumerate(steps):
        if step in GIT:
            git(repo, *GIT[step].split(), "--", name)
        elif step == "chmod" and (repo / name).is_file():
            (repo / name).chmod(0o755)
        elif step != "chmod":
            clear(repo, name)
            if step == "write":
                (repo / name).write_bytes(b"one\r\n" * (number + 2))
            elif step == "link":
                (repo / name).symlink_to("elsewhere")
    untouched = (repo / ".git/index").read_bytes(), git(repo, "for-each-ref")

    def take():
        folder = snapshot_script.Folder(str(repo), ENV)
        return snapshot_script.take(folder, base="", leave_out=[], max_bytes=None, final=True)

    commit = take()["commit"]

    assert take()["commit"] == commit
    assert ((repo / ".git/index").read_bytes(), git(repo, "for-each-ref")) == untouched
    assert git(repo, "rev-parse", f"{commit}^2^{{tree}}") == git(repo, "write-tree")
    git(repo, "add", "--all")
    assert git(repo, "rev-parse", f"{commit}^{{tree}}") == git(repo, "write-tree")
