"""No work is lost to an archive, whatever state the workspace and the repo are in."""

import os
import shutil
from pathlib import Path

import pytest

from shepherd import ApiError
from tests.harness import eventually
from tests.shipyard import write
from tests.workspaces.real_repos.kinds import Partial, RealRepo, Sparse


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_an_agents_own_sparse_patterns_and_its_files_outside_them_come_back(shepherd, profile):
    repo = Sparse(shepherd)
    repo.configure(test="test -f lib/util.txt && test -f app/main.txt")
    session = shepherd.start_in(profile)
    repo.sh(session, "git sparse-checkout set lib; mkdir -p docs/deep; echo > docs/deep/guide.txt")
    write(session, {"lib/util.txt": None, "lib/new.txt": "new", "elsewhere/new.txt": "new"})
    wanted = {
        "docs/deep/guide.txt": "modified",
        "elsewhere/new.txt": "added",
        "lib/new.txt": "added",
        "lib/util.txt": "deleted",
    }

    repo.through_the_snapshot(session)
    assert repo.changed(session) == wanted
    write(session, {"docs/build.log": "ignored"})
    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])

    assert repo.changed(session) == wanted
    assert repo.sh(session, "git sparse-checkout list; cat docs/build.log") == "lib\nignored"
    assert repo.git("sparse-checkout", "list") == "app"
    repo.sh(session, "git checkout -q lib/util.txt")
    repo.land(session)  # The tests get the folders of both.


def test_a_sandbox_gets_the_files_that_a_partial_clone_has_yet_to_fetch(shepherd):
    repo = Partial(shepherd)
    repo.git("branch", "older", "main~2")
    session = shepherd.start_in("autonomous", base_branch="older")

    printed = shepherd.run_in(session, "cat app/main.txt; touch app/a; git add .; git commit -qm A")

    assert (printed, repo.changed(session)) == ("main\n", {"app/a": "added"})


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
def test_the_last_snapshot_is_kept_when_the_workspace_is_gone(shepherd, profile):
    repo = RealRepo(shepherd)
    session = shepherd.start_in(profile)
    write(session, {"uncommitted.txt": "work"})
    shepherd.client.snapshot(session["id"])
    if profile == "trusted":
        repo.commit({"later.txt": "committed after the snapshot"}, folder=session)
    shutil.rmtree(session["worktreePath"])

    assert "Only an earlier snapshot is kept" in shepherd.cli("archive", session["name"])
    restored = shepherd.client.restore(session["id"])

    assert repo.sh(session, "git status --porcelain") == "?? uncommitted.txt"
    assert restored["branch"] == session["branch"]
    assert Path(session["worktreePath"], "later.txt").exists() == (profile == "trusted")


def test_every_ref_and_stash_of_a_clone_comes_back_and_counts_as_work(stage):
    shepherd = stage.serve(SHEPHERD_TRASH_DAYS="0", SHEPHERD_RETENTION_DAYS="0.0000001")
    repo = RealRepo(shepherd)
    repo.git("tag", "--annotate", "--message", "The user's", "v1")
    session = shepherd.start_in("autonomous")
    shepherd.run_in(
        session,
        "commit() { touch $1; git add $1; git commit -qm $1; }; commit own; "
        "git switch -qc side; commit side; git tag -am Mine v2; git tag light main; "
        "echo 1 > README.md; git stash -q; touch loose; git stash push -qum 'With new files'; "
        "git switch -q main",
    )
    state = "git for-each-ref; git stash list --format='%H %gs'; git status -sb"
    before = shepherd.run_in(session, state)

    repo.through_the_snapshot(session)  # With nothing to land, clean-up would remove it whole.

    assert shepherd.run_in(session, state) == before
    assert repo.git("log", "-1", "--format=%s", session["branch"]) == "own"
    assert repo.git("tag") == "v1"


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended
def test_a_session_follows_its_repo_to_a_new_folder(shepherd, profile):
    repo = RealRepo(shepherd)
    repo.configure(test="test -f work.txt")
    live, archived = shepherd.start_in(profile), shepherd.start_in(profile)
    for session in (live, archived):
        shepherd.reaches(session, "idle/ready")
        write(session, {"work.txt": "work"})
    shepherd.client.snapshot(live["id"])
    shepherd.client.pause_backlog()
    shepherd.client.add_task(repo.repo, "Later")
    old, new = repo.repo, repo.repo.rename(shepherd.folder / "moved here")
    shepherd.trust(new)

    eventually(lambda: f"The repo {old} is gone" in (shepherd.fresh(live)["statusNote"] or ""))
    for command in ("diff", "land", "snapshot"):
        assert "shepherd relocate" in shepherd.cli(command, live["name"], cwd=new, code=1)
    assert "shepherd relocate" in shepherd.cli("archive", archived["name"], cwd=new)
    assert "shepherd relocate" in shepherd.cli("restore", archived["name"], cwd=new, code=1)
    other = repo.clone("another")
    assert "another clone" in shepherd.cli("relocate", cwd=other, code=1)
    assert "another clone" in shepherd.cli("relocate", "--from", old, cwd=other, code=1)

    assert "for 2 sessions" in shepherd.cli("relocate", cwd=new / "app")

    repo.repo = new
    shepherd.trust(new)
    assert shepherd.fresh(live)["statusNote"] is None
    assert shepherd.run_in(live, "git status --porcelain") == "?? work.txt\n"
    shepherd.client.restore(archived["id"])
    assert shepherd.run_in(archived, "git status --porcelain") == "?? work.txt\n"
    assert repo.land(live)["note"] is None  # So the test command has come along.
    assert [task["repoPath"] for task in shepherd.client.tasks()] == [str(new)]


def test_a_restore_whose_launch_is_refused_leaves_the_session_archived(shepherd):
    repo = RealRepo(shepherd)
    session = shepherd.start(build_queue_enabled=True)
    write(session, {"work.txt": "work", "build.log": "ignored"})
    shepherd.client.archive(session["id"])
    shepherd.user_settings(disableAllHooks=True)

    for _ in range(2):
        with pytest.raises(ApiError, match="hooks"):
            shepherd.client.restore(session["id"])
        assert (
            "could not be restored" in shepherd.reaches(session, "archived/archived")["statusNote"]
        )
        assert shepherd.client.sessions() == []
        assert not Path(session["worktreePath"]).exists()

    shepherd.user_settings()
    assert shepherd.client.restore(session["id"])["branch"] == session["branch"]
    assert repo.sh(session, "cat work.txt build.log") == "workignored"


def test_a_copied_file_whose_name_is_not_utf_8_stays_out_of_snapshots(shepherd):
    repo, name = RealRepo(shepherd), os.fsdecode(b"caf\xe9.log")
    write(repo.repo, {".worktreeinclude": "*.log\n", name: "secret"})
    session = shepherd.start()
    shepherd.crash()
    shepherd.serve()
    write(session, {".gitignore": None})

    assert Path(session["worktreePath"], name).read_text() == "secret"
    assert repo.changed(session) == {".gitignore": "deleted"}


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
def test_a_named_pipe_that_git_would_wait_on_is_named_and_loses_nothing(shepherd, profile):
    repo = RealRepo(shepherd)
    session = shepherd.start_in(profile)
    write(session, {"app/work.txt": "work"})
    os.mkfifo(pipe := Path(session["worktreePath"], "app/.gitignore"))

    assert "app/.gitignore is a named pipe" in shepherd.cli("diff", session["name"], code=1)
    assert "app/.gitignore is a named pipe" in shepherd.cli("archive", session["name"])
    assert shepherd.client.cleanup_preview()["remove"] == []

    (shepherd.home.work.trash / session["id"] / "files/app" / pipe.name).unlink()
    shepherd.client.restore(session["id"])
    assert repo.changed(session) == {"app/work.txt": "added"}
