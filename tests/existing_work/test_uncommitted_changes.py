from pathlib import Path

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.existing_work.earlier import changed, state_of
from tests.harness import eventually, files_holding
from tests.shipyard import write
from tests.workspaces.real_repos.kinds import SECRET, GitCrypt


@pytest.mark.parametrize("profile", ["trusted", "standard"])
@pytest.mark.extended(unless=["trusted"])
def test_changes_are_copied_and_land_while_the_checkout_still_has_them(shepherd, yard, profile):
    yard.git("config", "filter.rot.clean", "tr A-Za-z N-ZA-Mn-za-m")
    yard.git("config", "filter.rot.smudge", "tr A-Za-z N-ZA-Mn-za-m")
    yard.commit({".gitattributes": "*.rot filter=rot\n", "old.txt": "old\n"})
    write(yard.repo, {"README.md": "Stashed\n"})
    yard.git("stash", "--quiet")
    write(yard.repo, {"staged.txt": "staged\n"})
    yard.git("add", "staged.txt")
    mine = {"README.md": "Mine\n", "new/a.rot": "clear\n", "old.txt": None, "notes.txt": "Keep\n"}
    write(yard.repo, mine | {"ignored.log": ""})
    before = state_of(yard)

    flags = ("--profile", profile, "--permission-mode", "manual", "--name", "ann")
    said = shepherd.cli("new", "--with-changes", *flags)

    assert "gets a copy of your changes" in said
    assert "does not get" not in said
    assert state_of(yard) == before
    session = shepherd.reaches(yard.client.find("ann"), "idle/ready")
    assert shepherd.run_in(session, "git status --short | grep -v '[.]log'") == (
        " M README.md\n D old.txt\nA  staged.txt\n?? new/\n?? notes.txt\n"
    )
    assert changed(yard, session) == sorted([*mine, "staged.txt"])

    # An edit that the user has made since the start is never replaced.
    write(session, {"README.md": "Mine, and finished\n", "notes.txt": None})
    write(yard.repo, {"README.md": "Mine, and more\n"})
    landing = yard.land(session, "waiting")
    assert landing["files"] == ["README.md"]
    assert (yard.repo / "README.md").read_text() == "Mine, and more\n"
    write(yard.repo, {"README.md": "Mine\n"})

    note, kept = yard.reaches(landing, "landed")["note"], session["startedFrom"]["changes"]
    assert f"{kept[:12]} keeps your version" in note
    assert yard.git("show", f"{kept}:README.md") == "Mine"
    assert yard.git("status", "--short") == "?? notes.txt"
    assert (yard.repo / "README.md").read_text() == "Mine, and finished\n"
    assert (yard.repo / "new/a.rot").read_text() == "clear\n"
    assert yard.git("cat-file", "blob", "main:new/a.rot") == "pyrne"
    assert yard.git("stash", "list") == before[1]


def test_a_sandboxed_agent_gets_a_changed_secret_only_encrypted(shepherd):
    repo = GitCrypt(shepherd)
    write(repo.repo, {"secrets/new.env": SECRET})

    session = shepherd.start_in("autonomous", with_changes=True)

    assert files_holding(shepherd.home.work.sandboxes, SECRET) == []
    repo.land(session)
    assert repo.git("cat-file", "--filters", "main:secrets/new.env") == SECRET


def test_a_task_has_the_changes_of_the_moment_it_was_added(shepherd, yard):
    client = yard.client
    client.pause_backlog(paused=True)
    work = f"Go. {script(bash('echo first > first.txt'))}"
    first = client.add_task(yard.repo, work, sandboxProfile="autonomous")
    write(yard.repo, {"draft.txt": "Then\n"})
    shepherd.cli("backlog", "add", "--with-changes", "--after", first["id"], "--name", "ann", "Go")
    write(yard.repo, {"draft.txt": "Now\n"})
    yard.git("gc", "--quiet", "--prune=now")
    client.pause_backlog(paused=False)

    [session] = eventually(lambda: [s for s in client.sessions() if s["name"] == "ann"])
    assert Path(session["worktreePath"], "draft.txt").read_text() == "Then\n"
    assert changed(yard, session) == ["draft.txt", "first.txt"]


def test_changes_that_cannot_be_taken_are_refused_and_leave_nothing(shepherd, yard):
    def refusal(**options):
        with pytest.raises(ApiError) as refused:
            shepherd.start(with_changes=True, **options)
        return str(refused.value)

    yard.git("switch", "--quiet", "--create", "topic")
    yard.commit({"README.md": "Topic\n"})
    write(yard.repo, {"draft.txt": ""})
    assert "--from-branch topic" in refusal(base_branch="main")
    assert "cannot hold" in refusal(name="a\nb")
    (yard.repo / ".git/hooks/post-checkout").symlink_to("/bin/false")
    assert "post-checkout" in refusal()
    (yard.repo / ".git/MERGE_HEAD").write_text(yard.git("rev-parse", "main"))
    assert "middle of a merge" in refusal()
    assert yard.git("for-each-ref", "refs/shepherd", "refs/heads/shepherd") == ""
    assert yard.client.sessions(archived=True) == []
