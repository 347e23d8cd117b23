"""A landing is tested on the user's folders and the agent's together. git is the oracle."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepherd.git.checkouts import union_of_patterns

FOLDERS = ["a", "a/b", "a/b/c", "a/d", "ab", "e", "e/f"]
CONES = st.lists(st.sampled_from(FOLDERS), max_size=3)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse")
    for name in (".", *FOLDERS):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "file").touch()
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-mA")
    return folder


def git(repo, *args):
    return subprocess.run(["git", *args], cwd=repo, env={}, capture_output=True, check=True).stdout


def files_in(repo):
    return {line for line in git(repo, "ls-files", "-t").splitlines() if line.startswith(b"H")}


@settings(max_examples=30)
@given(users=CONES, agents=CONES)
def test_widened_patterns_check_out_exactly_what_either_side_has(repo, users, agents):
    patterns_file, patterns, wanted = repo / ".git/info/sparse-checkout", [], set()
    for cone in (users, agents):
        git(repo, "sparse-checkout", "set", "--cone", *cone)
        patterns.append(b"cone\n" + patterns_file.read_bytes())
        wanted |= files_in(repo)
    patterns_file.write_bytes(union_of_patterns(*patterns).removeprefix(b"cone\n"))
    git(repo, "sparse-checkout", "reapply")
    assert files_in(repo) == wanted


def test_patterns_that_are_no_cones_widen_to_everything():
    assert union_of_patterns(b"cone\n/*\n!/*/\n", b"patterns\n*.py\n") == b"full\n"
