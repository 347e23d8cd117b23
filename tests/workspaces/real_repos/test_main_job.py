"""The main job on each kind of repo. What lands must be what the user would have committed."""

import shutil
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash
from tests.workspaces.real_repos.kinds import KINDS

QUESTION = {
    "question": "Go on?",
    "header": "Next",
    "multiSelect": False,
    "options": [{"label": "Yes", "description": "Edit"}, {"label": "No", "description": "Stop"}],
}
COMMITTED = "echo committed > app/committed.txt; git add --all; git commit --quiet --message Work"
UNCOMMITTED = (
    "echo more >> app/main.txt; rm app/old.txt; echo new > app/new.txt; echo x > app/x.log"
)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes().replace(b"\r\n", b"\n")
        for path in files
        if ".git" not in path.parts and path.suffix != ".log"
    }


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.extended(
    unless=[
        "plain-trusted",
        "crlf-trusted",
        "signed-trusted",
        "shallow-trusted",
        "submodules-trusted",
        "git-crypt-autonomous",
        "lfs-autonomous",
        "partial-autonomous",
        "sparse-autonomous",
    ]
)
def test_the_main_job(shepherd, kind, profile):
    repo = KINDS[kind](shepherd)
    edits = f"{repo.edits}; {COMMITTED}; {UNCOMMITTED}"
    by_hand = shutil.copytree(repo.repo, shepherd.folder / "by-hand", symlinks=True)
    repo.sh(by_hand, f"{edits}; git add --all; git commit --quiet --message More")
    listed = repo.sh(by_hand, "git diff --name-only --find-renames origin/main")
    repo.configure(test=f"test -f app/new.txt && {repo.test}", landPush=True)

    ask = {"tool": "AskUserQuestion", "input": {"questions": [QUESTION]}}
    session = shepherd.start_in(profile, ask, bash(f"set -e; {edits}"))
    question = shepherd.request_of(session)
    shepherd.client.answer(question["id"], answers={"Go on?": "Yes"})
    if profile == "trusted":
        shepherd.client.answer(shepherd.request_of(session, other_than=question)["id"], "allow")
    shepherd.reaches(session, "done/finished")
    changed, files = repo.changed(session), contents(session["worktreePath"])
    assert sorted(changed) == sorted(listed.split("\n"))

    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])
    assert (repo.changed(session), contents(session["worktreePath"])) == (changed, files)
    repo.through_the_snapshot(session)
    assert (repo.changed(session), contents(session["worktreePath"])) == (changed, files)

    repo.land(session)

    assert repo.git("rev-parse", "main^{tree}") == repo.sh(by_hand, "git rev-parse main^{tree}")
    assert repo.git("log", "-1", "--format=%G?") == repo.sh(by_hand, "git log -1 --format=%G?")
    assert repo.git("status", "--porcelain") == ""
    assert contents(repo.repo) == contents(by_hand)
    assert repo.changed(session) == {}
    repo.sh(by_hand, "git sparse-checkout disable")
    assert contents(repo.clone("fresh")) == contents(by_hand)
