"""A landing moves the base and nothing else, and changes a checkout wholly or not at all."""

import asyncio
import subprocess
import threading

import pytest

from shepherd.git import branches
from tests.harness import eventually
from tests.shipyard import write
from tests.workspaces.real_repos.kinds import RealRepo


def everything_in(folder):
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            str(path.readlink()) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
        if ".git" not in path.parts or path.name == "index"
    }


def test_a_landing_that_fails_halfway_leaves_the_checkout_exactly_as_it_was(shepherd):
    repo = RealRepo(shepherd)
    repo.commit({".gitattributes": "*.big filter=big\n", "z.big": "old\n", "becomes-folder": "x"})
    session = shepherd.start()
    repo.sh(session, "rm -r app/old.txt docs becomes-folder; ln -s app docs; chmod +x lib/util.txt")
    write(
        session, {"app/main.txt": "new", "becomes-folder/in/a": "a", "new/b": "b", "z.big": "new"}
    )
    write(repo.repo, {"README.md": "The user's edit", "untracked": "mine"})
    for setting in ("clean cat", "smudge false", "required true"):
        repo.git("config", *f"filter.big.{setting}".split())
    before = everything_in(repo.repo), repo.git("rev-parse", "main")

    failed = repo.land(session, "failed")

    assert "z.big" in failed["note"]
    assert (everything_in(repo.repo), repo.git("rev-parse", "main")) == before
    assert list((repo.repo / ".git").glob("*.lock")) == []
    repo.git("config", "filter.big.smudge", "cat")
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    repo.reaches(failed, "landed")
    assert repo.git("status", "--porcelain") == " M README.md\n?? untracked"


def test_an_ignored_file_or_an_unfinished_merge_makes_a_landing_wait(shepherd):
    repo = RealRepo(shepherd)
    session = shepherd.start()
    write(session, {".gitignore": "", "app/build.log": "the agent's", "run.log/a": "a"})
    write(repo.repo, {"app/build.log": "mine", "run.log": "mine"})

    waiting = repo.land(session, "waiting")
    assert waiting["files"] == ["app/build.log", "run.log"]

    other = repo.git("commit-tree", "-m", "Other", "-p", "main", "main^{tree}")
    repo.git("merge", "--quiet", "--no-ff", "--no-commit", other)
    write(repo.repo, {"app/build.log": None, "run.log": None})
    eventually(lambda: "merge, cherry-pick or revert" in repo.landing(waiting)["note"])
    repo.git("commit", "--quiet", "--no-edit")
    repo.reaches(waiting, "landed")


@pytest.mark.extended
def test_only_the_base_moves_while_the_user_switches_branches(stage, monkeypatch):
    repo = RealRepo(stage)
    for name, value in stage.env.items():
        monkeypatch.setenv(name, value)
    repo.git("branch", "mine")
    mine, done, switches = repo.git("rev-parse", "mine"), threading.Event(), []

    def switch():
        while not done.is_set():
            for branch in ("mine", "main"):
                argv = ["git", "switch", "--quiet", branch]
                switches.append(subprocess.run(argv, cwd=repo.repo, capture_output=True).returncode)

    async def land(number):
        old = repo.git("rev-parse", "main")
        new = repo.sh(
            repo.repo,
            f"export GIT_INDEX_FILE={stage.folder}/index; git read-tree {old}; "
            f"git update-index --add --cacheinfo 100644,$(git rev-parse {old}:README.md),{number}; "
            f"git commit-tree -m {number} -p {old} $(git write-tree)",
        )
        while repo.git("rev-parse", "main") != new and repo.git("rev-parse", "mine") == mine:
            await branches.move(repo.repo, "main", old, new, "test")

    user = threading.Thread(target=switch)
    user.start()
    try:
        for number in range(40):
            asyncio.run(land(number))
    finally:
        done.set()
        user.join()

    assert switches.count(0) > 40
    assert repo.git("rev-parse", "mine") == mine
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("rev-list", "--count", "mine..main") == "40"
