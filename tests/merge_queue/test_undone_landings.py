"""A landing counts only for as long as its base has it."""

import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.shipyard import LINES, Shipyard, write


def changed(yard, session):
    return [file["path"] for file in yard.client.diff(session["id"])["files"]]


def revert(yard, method="squash"):
    yard.git("revert", "--no-edit", *(("--mainline", "1") if method == "merge" else ()), "HEAD")


UNDOINGS = {
    "reset": lambda yard, _: yard.git("reset", "--quiet", "--keep", "HEAD~1"),
    "revert": revert,
    "by hand": lambda yard, _: yard.commit({"work.txt": None}, "Take that out"),
}


@pytest.mark.parametrize("method", ["squash", "merge"])
@pytest.mark.extended(unless=["squash"])
def test_work_that_is_reset_or_reverted_is_ready_for_review_again(shepherd, yard, method):
    session = shepherd.start(name="worker")
    yard.commit({"work.txt": "work\n"}, folder=session)
    landing = yard.land(session, method=method)

    for undo in UNDOINGS.values():
        undo(yard, method)

        assert yard.reaches(landing, "undone")["commit"] is None
        assert changed(yard, session) == ["work.txt"]
        eventually(lambda: shepherd.fresh(session)["changedFiles"], equals=1)
        landing = yard.land(session, method=method)
        assert (yard.repo / "work.txt").read_text() == "work\n"
        assert changed(yard, session) == []
    assert [each["state"] for each in yard.client.landings()] == ["undone"] * 3 + ["landed"]
    assert shepherd.cli("landings").count("Landed on main") == 1


def test_an_amended_or_rebased_landing_counts_while_it_keeps_all_its_changes(shepherd, yard):
    yard.commit({"app.py": LINES})
    session = shepherd.start()
    write(session, {"app.py": LINES + "one\n", "extra.txt": "extra\n"})
    landing = yard.land(session)

    yard.git("commit", "--quiet", "--amend", "--message", "A better message")
    yard.reaches(landing, "landed", commit=yard.git("rev-parse", "main"))

    yard.commit({"app.py": LINES + "one, improved by the user\n"})
    yard.git("switch", "--quiet", "--create", "upstream", "main~2")
    yard.commit({"app.py": "upstream\n" + LINES})
    yard.git("rebase", "--quiet", "upstream", "main")
    yard.reaches(landing, "landed", commit=yard.git("rev-parse", "main^"))
    assert changed(yard, session) == []

    whole = yard.git("rev-parse", "main")
    yard.git("switch", "--quiet", "--detach", "main^")
    yard.git("rm", "--quiet", "extra.txt")
    yard.git("commit", "--quiet", "--amend", "--no-edit")
    yard.git("switch", "--quiet", "--force-create", "main")
    yard.reaches(landing, "undone")
    assert "extra.txt" in changed(yard, session)

    yard.git("reset", "--quiet", "--keep", whole)
    yard.reaches(landing, "landed")
    assert changed(yard, session) == []


def test_undoing_the_second_landing_keeps_the_first_and_later_work_undoes_nothing(shepherd, yard):
    session = shepherd.start()
    write(session, {"count": "1\n"})
    first = yard.land(session)
    write(session, {"count": "2\n"})
    second = yard.land(session)
    shepherd.crash()
    yard.git("reset", "--quiet", "--keep", "HEAD~1")
    shepherd.serve()

    yard.reaches(second, "undone")

    assert "-1\n+2" in yard.client.diff(session["id"])["files"][0]["patch"]
    write(session, {"count": None, "other": "other\n"})
    third = yard.land(session)
    yard.commit({"count": "The user's\n"})
    yard.commit({"count": None})
    write(session, {"last": "last\n"})
    yard.land(session)
    assert [yard.landing(each)["state"] for each in (first, third)] == ["landed", "landed"]


def test_a_revert_is_seen_through_later_edits_and_can_itself_be_reverted(shepherd, yard):
    session = shepherd.start()
    write(session, {"README.md": "The agent's\n"})
    landing = yard.land(session)
    shepherd.crash()
    revert(yard)
    yard.commit({"README.md": "The user's\n"})
    shepherd.serve()
    yard.reaches(landing, "undone")

    yard.git("revert", "--no-edit", "HEAD", "HEAD^")

    yard.reaches(landing, "landed")


def test_a_landing_that_the_remote_has_is_not_undone_by_a_local_reset(shepherd, yard):
    yard.git("init", "--quiet", "--bare", str(shepherd.folder / "remote.git"))
    yard.git("remote", "add", "origin", str(shepherd.folder / "remote.git"))
    yard.configure(landPush=True)
    session = shepherd.start()
    write(session, {"work.txt": "work\n"})
    landing = yard.land(session)

    yard.git("reset", "--quiet", "--keep", "HEAD~1")

    yard.reaches(
        landing, "landed", note="The remote has it, but your own main does not, so pull it."
    )
    yard.git("push", "--quiet", "--force", "origin", "main")
    yard.commit({"next.txt": "next\n"})
    yard.reaches(landing, "undone")


@pytest.mark.parametrize("undoing", ["reset", "revert"])
def test_clean_up_keeps_a_session_whose_landing_was_undone(stage, undoing):
    yard = Shipyard(stage.serve(SHEPHERD_RETENTION_DAYS="0.000001", SHEPHERD_TRASH_DAYS="0"))
    session = stage.start()
    write(session, {"work.txt": "work\n"})
    yard.land(session)
    yard.client.archive(session["id"])
    paths = eventually(
        lambda: [
            i["path"] for i in yard.client.cleanup_preview()["remove"] if i["kind"] == "session"
        ]
    )

    UNDOINGS[undoing](yard, "squash")
    yard.client.clean_up(paths)

    assert [each["id"] for each in yard.client.sessions(archived=True)] == [session["id"]]


def test_undone_work_does_not_land_again_by_itself(shepherd, yard):
    shepherd.allow_all_commands()
    yard.configure(test="true")
    other = shepherd.start(auto_land=True, name="other")
    session = shepherd.start(bash("echo work > work.txt"), auto_land=True, name="worker")
    yard.reaches(eventually(yard.client.landings)[0], "landed")
    shepherd.git(other["worktreePath"], "merge", "--quiet", "main")
    yard.git("reset", "--quiet", "--keep", "HEAD~1")

    for agent in (other, session):
        shepherd.deliver(agent, script(bash(f"touch {agent['name']}.txt")))
        eventually(lambda a=agent: shepherd.requests_of(a) or (yard.repo / "work.txt").exists())
        assert not (yard.repo / "work.txt").exists()

    request = shepherd.request_of(session)
    assert "It may bring back work of worker" in request["input"]["text"]
    yard.client.answer(request["id"], option="Land it anyway")
    eventually((yard.repo / "worker.txt").exists)
    shepherd.deliver(session, script(bash("echo more >> work.txt")))
    eventually(lambda: yard.git("show", "main:work.txt"), equals="work\nmore")


def test_an_agents_stash_does_not_take_its_landed_work_off_the_base_unasked(shepherd, yard):
    shepherd.allow_all_commands()
    yard.configure(test="true")
    session = shepherd.start(bash("echo more >> README.md"), auto_land=True)
    eventually(lambda: [each["state"] for each in yard.client.landings()], equals=["landed"])

    shepherd.deliver(session, script(bash("git stash -q; echo next > next.txt")))

    request = shepherd.request_of(session)
    assert "would take out changes to README.md" in request["input"]["text"]
    assert (yard.repo / "README.md").read_text() == "Hello\nmore\n"
    yard.client.answer(request["id"], option="Land it anyway")
    eventually(lambda: (yard.repo / "README.md").read_text(), equals="Hello\n")
