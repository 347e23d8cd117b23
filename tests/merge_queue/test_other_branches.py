"""Work is taken from a branch other than the session's own only after an explicit yes."""

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.shipyard import write


def files_on_main(yard):
    return set(yard.git("ls-tree", "--name-only", "main").split()) - {"README.md", ".gitignore"}


def with_wip_branch(yard):
    yard.git("switch", "--quiet", "--create", "wip")
    yard.commit({"wip.txt": "Not ready\n"})
    yard.git("switch", "--quiet", "main")


def test_the_users_branch_lands_only_when_it_is_named(shepherd, yard):
    with_wip_branch(yard)
    session = shepherd.start(name="worker")
    yard.commit({"work.txt": "work\n"}, folder=session)
    shepherd.git(session["worktreePath"], "switch", "--quiet", "wip")

    refusal = shepherd.cli("land", "worker", code=1)

    assert "on the branch wip, not on its own branch shepherd/worker" in refusal
    assert "--from-branch wip" in refusal
    assert (files_on_main(yard), yard.client.landings()) == (set(), [])
    assert shepherd.fresh(session)["headBranch"] == "wip"
    assert shepherd.frames(session, "session:snapshot")[-1]["headBranch"] == "wip"
    assert "[checked out: wip]" in shepherd.cli("ls")
    assert "on the branch wip" in shepherd.cli("diff", "worker", "--stat")
    assert "--from-branch wip" in shepherd.cli("pr", "open", "worker", code=1)
    assert "is on wip, not on old" in shepherd.cli("land", "worker", "--from-branch", "old", code=1)
    assert "Landed" in shepherd.cli("land", "worker", "--from-branch", "wip")
    assert files_on_main(yard) == {"wip.txt"}

    shepherd.git(session["worktreePath"], "switch", "--quiet", "shepherd/worker")
    yard.land(session)
    assert files_on_main(yard) == {"wip.txt", "work.txt"}
    assert shepherd.fresh(session)["branchNote"] is None


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
def test_a_detached_head_a_renamed_branch_and_an_unfinished_merge_need_a_yes(
    shepherd, yard, profile
):
    session = shepherd.start_in(profile, name="worker")
    folder = session["worktreePath"]
    yard.commit({"README.md": "One way\n"}, folder=session)

    def is_refused(words):
        with pytest.raises(ApiError, match=words) as refused:
            yard.client.land(session["id"])
        assert refused.value.status == 409

    shepherd.git(folder, "switch", "--quiet", "--detach", "HEAD^")
    yard.commit({"README.md": "Another way\n"}, folder=session)
    is_refused("on a detached HEAD.*--from-branch HEAD")
    assert shepherd.fresh(session)["headBranch"] is None

    shepherd.git(folder, "branch", "other")
    shepherd.git(folder, "switch", "--quiet", "shepherd/worker")
    for operation in ("rebase", "merge"):
        shepherd.git(folder, "-c", f"alias.stuck=!! git {operation} other >/dev/null 2>&1", "stuck")
        is_refused(f"in the middle of a {operation}")
        shepherd.git(folder, operation, "--abort")

    shepherd.git(folder, "branch", "--move", "feature")
    is_refused("on the branch feature")
    yard.land(session, from_branch="feature")
    assert (yard.repo / "README.md").read_text() == "One way\n"


def test_landing_from_another_branch_deletes_nothing_that_landed_before(shepherd, yard):
    with_wip_branch(yard)
    session = shepherd.start()
    yard.commit({"work.txt": "work\n"}, folder=session)
    yard.land(session)
    shepherd.git(session["worktreePath"], "switch", "--quiet", "wip")

    assert [file["path"] for file in yard.client.diff(session["id"])["files"]] == ["wip.txt"]
    eventually(lambda: shepherd.fresh(session)["changedFiles"], equals=1)
    yard.land(session, from_branch="wip")
    assert files_on_main(yard) == {"wip.txt", "work.txt"}


def test_renaming_a_session_leaves_it_on_its_own_branch(shepherd, yard):
    session = shepherd.start(name="worker")
    write(session, {"work.txt": "work\n"})
    yard.client.snapshot(session["id"])

    renamed = yard.client.rename(session["id"], "baker")

    assert (renamed["headBranch"], renamed["branchNote"]) == ("shepherd/baker", None)


def test_nothing_lands_by_itself_from_another_branch(shepherd, yard):
    shepherd.allow_all_commands()
    yard.configure(test="true")
    with_wip_branch(yard)
    work = "touch work.txt; git add -A; git commit -qm Work; git switch -q wip"
    session = shepherd.start(bash(work), auto_land=True, name="worker")

    request = shepherd.request_of(session)

    assert request["input"]["options"] == ["Land it from wip", "Leave it"]
    assert yard.client.landings() == []
    shepherd.deliver(session, script(bash("git switch -q shepherd/worker")))
    eventually(lambda: files_on_main(yard), equals={"work.txt"})
    assert shepherd.requests_of(session) == []

    shepherd.deliver(session, script(bash("git switch -qc more; touch more.txt")))
    yard.client.answer(shepherd.request_of(session)["id"], option="Land it from more")
    eventually(lambda: files_on_main(yard), equals={"work.txt", "more.txt"})


def test_a_fix_that_ends_on_another_branch_is_not_landed(shepherd, yard):
    shepherd.allow_all_commands()
    with_wip_branch(yard)
    (answer := shepherd.folder / "answer").write_text(script(bash("git switch -q wip")))
    yard.configure(test=f"cat {answer}; ! test -e bad.txt")
    session = shepherd.start()
    yard.commit({"bad.txt": "bad\n"}, folder=session)

    landing = yard.client.land(session["id"])

    eventually(lambda: shepherd.requests_of(session) or files_on_main(yard))
    assert files_on_main(yard) == set()
    assert "on the branch wip" in yard.reaches(landing, "failed", withAgent=False)["note"]
