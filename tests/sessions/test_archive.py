"""No line of work is lost to archive, restore or clean-up."""

import shutil
from pathlib import Path

import psutil
import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from tests.harness import eventually


def contents(folder):
    return {
        str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in folder.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }


def leave_work(shepherd, session):
    """Leave a commit, and files that are staged, edited, deleted, untracked and ignored."""
    workspace = Path(session["worktreePath"])
    for name in ("committed", "deleted"):
        (workspace / name).write_text(name)
    shepherd.git(workspace, "add", "--all")
    shepherd.git(workspace, "commit", "--quiet", "-m", "Some work")
    (workspace / "deleted").unlink()
    (workspace / "README.md").write_text("staged")
    shepherd.git(workspace, "add", "README.md")
    (workspace / "README.md").write_text("edited again")
    (workspace / "new dir").mkdir()
    (workspace / "new dir" / "ünt\nracked").write_bytes(b"\0\xff")
    (workspace / "new dir" / "ünt\nracked").chmod(0o755)
    (workspace / "build.log").write_text("ignored")
    return workspace


def standing(shepherd, workspace):
    return [shepherd.git(workspace, *a) for a in (["status", "-sb"], ["diff", "--cached"], ["log"])]


def test_every_file_is_back_after_a_restart_an_archive_and_a_restore(shepherd):
    session = shepherd.start({"say": "Medlar."})
    conversation = shepherd.reaches(session, "done/finished")["claudeSessionId"]
    workspace = leave_work(shepherd, session)
    files, git_state = contents(workspace), standing(shepherd, workspace)
    shutil.rmtree(shepherd.folder / "tmp")
    (shepherd.folder / "tmp").mkdir()
    shepherd.crash()
    shepherd.serve()

    shepherd.client.archive(session["id"])
    shepherd.client.archive(session["id"])

    assert shepherd.status(session) == "archived/archived"
    assert (shepherd.client.sessions(), workspace.exists()) == ([], False)
    assert [f["reason"] for f in shepherd.frames(session, "session:status")][-2:] == [
        "finished", "archived",
    ]  # fmt: skip
    assert len(shepherd.git(shepherd.repo, "worktree", "list").splitlines()) == 1
    shepherd.git(shepherd.repo, "gc", "--quiet", "--prune=now")

    shepherd.client.restore(session["id"])

    assert (contents(workspace), standing(shepherd, workspace)) == (files, git_state)
    assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == conversation
    shepherd.shows(session, "● Medlar.")
    with pytest.raises(ApiError, match="not archived"):
        shepherd.client.restore(session["id"])


def test_the_snapshot_alone_restores_all_but_ignored_files(stage):
    shepherd = stage.serve(SHEPHERD_TRASH_DAYS="0")
    session = shepherd.start()
    workspace = leave_work(shepherd, session)
    files, git_state = contents(workspace), standing(shepherd, workspace)
    shepherd.client.archive(session["id"])

    assert "Removed 1." in shepherd.cli("gc", "--yes")
    shepherd.git(shepherd.repo, "branch", "-D", session["branch"])
    shepherd.git(shepherd.repo, "gc", "--quiet", "--prune=now")
    shepherd.client.restore(session["id"])

    del files["build.log"]
    assert (contents(workspace), standing(shepherd, workspace)) == (files, git_state)
    assert shepherd.git(shepherd.repo, "status", "--porcelain") == ""


def test_a_branch_that_has_moved_on_is_left_alone(shepherd):
    session = shepherd.start(name="work")
    workspace = leave_work(shepherd, session)
    files = contents(workspace)
    shepherd.client.archive(session["id"])
    shepherd.git(shepherd.repo, "switch", "--quiet", "shepherd/work")
    shepherd.git(shepherd.repo, "commit", "--quiet", "--allow-empty", "-m", "The user's own")
    shepherd.start(name="work")

    restored = shepherd.client.restore(session["id"])

    assert (restored["name"], restored["branch"]) == ("work-2", "shepherd/work-3")
    assert contents(workspace) == files
    assert shepherd.git(shepherd.repo, "log", "-1", "--format=%s") == "The user's own"


def test_only_listed_ignored_files_are_copied_and_none_enters_a_snapshot(shepherd):
    repo = shepherd.trusted_repo("env", {".gitignore": ".env\n*.key\n"})
    (repo / ".worktreeinclude").write_bytes(b"\xef\xbb\xbf.env\r\nnotes.txt\r\n")
    for name in (".env", "deploy.key", "notes.txt"):
        (repo / name).write_text("secret")

    session = shepherd.start(repo=repo)
    workspace = Path(session["worktreePath"])
    assert set(contents(workspace)) == {".gitignore", ".env"}

    (workspace / ".gitignore").unlink()
    shepherd.git(workspace, "add", "--all")
    shepherd.client.archive(session["id"])
    snapshot = shepherd.fresh(session)["snapshot"]
    assert ".env" not in shepherd.git(repo, "log", "-m", "--name-only", "--format=", snapshot)


def test_archive_ends_what_the_agent_started_and_fails_what_waited(shepherd):
    shepherd.user_settings(permissions={"allow": ["Bash(sleep *)"]})
    session = shepherd.start(bash("sleep 600", run_in_background=True), bash("touch x"))
    shepherd.request_of(session)
    message_id = shepherd.client.send(session["id"], "Too late.")

    shepherd.client.archive(session["id"])

    eventually(shepherd.own_processes, equals=[psutil.Process(shepherd.server.pid)])
    assert shepherd.client.requests() == []
    assert shepherd.message(session, message_id)["state"] == "failed"
    with pytest.raises(ApiError, match="shepherd restore"):
        shepherd.client.send(session["id"], "Hello?")


def test_a_workspace_that_was_deleted_by_hand_comes_back_from_its_branch(shepherd):
    session = shepherd.start()
    workspace = leave_work(shepherd, session)
    shutil.rmtree(workspace)

    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])

    assert (workspace / "committed").read_text() == "committed"


def test_a_clean_up_removes_only_what_its_preview_listed(stage):
    shepherd = stage.serve(SHEPHERD_TRASH_DAYS="0")
    by_hand, orphan = shepherd.folder / "by-hand", shepherd.home.work.workspaces / "forgotten"
    for folder in (by_hand, orphan):
        shepherd.git(shepherd.repo, "worktree", "add", "--quiet", str(folder))
        shepherd.git(folder, "commit", "--quiet", "--allow-empty", "-m", "Not pushed")
    old, nesting, later = (shepherd.start() for _ in range(3))
    shepherd.git(nesting["worktreePath"], "init", "--quiet", "vendored")
    for session in (old, nesting):
        shepherd.client.archive(session["id"])

    preview = shepherd.client.cleanup_preview()
    shepherd.client.archive(later["id"])
    chosen = [item["path"] for item in preview["remove"] + preview["keep"]] + [str(by_hand)]

    assert shepherd.client.clean_up(chosen) == [str(shepherd.home.work.trash / old["id"])]
    kept = {Path(item["path"]).name: item["reason"] for item in preview["keep"]}
    assert "other repos" in kept[nesting["id"]]
    assert "No session has a record" in kept["forgotten"]
    assert {path.name for path in shepherd.home.work.trash.iterdir()} == {
        nesting["id"],
        later["id"],
    }
    for folder in (by_hand, orphan):
        assert shepherd.git(folder, "log", "-1", "--format=%s") == "Not pushed"


def test_the_trash_is_kept_for_seven_days(shepherd):
    shepherd.client.archive(shepherd.start()["id"])
    assert "less than 7 days ago" in shepherd.cli("gc", "--yes")
    assert len(list(shepherd.home.work.trash.iterdir())) == 1
