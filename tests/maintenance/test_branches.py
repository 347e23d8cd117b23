"""Deleting the branches of archived sessions."""

import json
from pathlib import Path

import pytest

from tests.harness import eventually
from tests.shipyard import Shipyard, write


def branches(yard):
    listed = yard.git("branch", "--list", "--format=%(refname:lstrip=3)", "shepherd/*")
    return set(listed.split())


def test_gc_deletes_only_branches_that_hold_nothing_and_that_nobody_uses(shepherd):
    yard, client = Shipyard(shepherd), shepherd.client
    names = ("landed", "empty", "unlanded", "hidden", "open")
    landed, empty, unlanded, hidden, _ = sessions = [shepherd.start(name=name) for name in names]
    for session in (landed, unlanded, hidden):
        yard.commit({session["name"]: "Committed"}, folder=session)
    write(landed, {"landed": "Changed again"})
    write(hidden, {"hidden": None})
    yard.land(landed)
    for session in sessions[:-1]:
        client.archive(session["id"])

    def why_kept():
        """Try to delete them all, and return why the empty session's branch stays."""
        chosen = [session["id"] for session in sessions[1:]]
        result = client.delete_branches([*chosen, "unknown"])
        assert result["remove"] == []
        return result["keep"][0]["reason"]

    assert "--branches --yes" in shepherd.cli("gc", "--branches")
    assert branches(yard) == set(names)
    start = yard.git("rev-parse", empty["branch"])
    yard.git("branch", "--force", empty["branch"], "main")
    assert "has been moved" in why_kept()
    yard.git("branch", "--force", empty["branch"], start)
    yard.git("switch", "--quiet", empty["branch"])
    assert f"checked out in {shepherd.repo}" in why_kept()
    yard.git("bisect", "start")
    yard.git("checkout", "--quiet", "--detach")
    assert "bisecting" in why_kept()
    yard.git("bisect", "reset", "main")
    client.pause_backlog()
    task = client.add_task(shepherd.repo, "Go on", baseBranch=empty["branch"])
    assert 'base branch of the task "Go on"' in why_kept()
    client.cancel_task(task["id"])
    yard.git("config", f"branch.{landed['branch']}.remote", "origin")

    result = json.loads(shepherd.cli("gc", "--branches", "--yes", "--json"))

    assert [item["branch"] for item in result["remove"]] == [landed["branch"], empty["branch"]]
    assert {item["reason"] for item in result["keep"]} == {
        f"{name} has work that main lacks." for name in ("unlanded", "hidden")
    }
    assert branches(yard) == {"unlanded", "hidden", "open"}
    assert "branch.shepherd" not in yard.git("config", "--list")
    assert "No branch to delete" in shepherd.cli("gc", "--branches", "--yes")
    client.restore(landed["id"])
    assert yard.git("show", f"{landed['branch']}:landed") == "Committed"
    assert Path(landed["worktreePath"], "landed").read_text() == "Changed again"


@pytest.mark.extended
def test_a_setting_deletes_the_branch_at_archive_and_a_restore_brings_it_back(stage):
    shepherd = stage.serve(SHEPHERD_ARCHIVE_DELETES_BRANCH="1")
    yard, client = Shipyard(shepherd), shepherd.client
    trusted = shepherd.start(name="trusted")
    boxed = shepherd.start(name="boxed", sandbox_profile="standard")
    for session in (trusted, boxed):
        yard.commit({session["name"]: "Committed"}, folder=session)
    yard.land(boxed)
    for session in (trusted, boxed):
        client.archive(session["id"])
    eventually(lambda: branches(yard), equals={"trusted"})

    yard.land(trusted)
    eventually(lambda: branches(yard), equals=set())

    client.restore(boxed["id"])
    eventually(lambda: branches(yard), equals={"boxed"})
    yard.commit({"boxed": "More"}, folder=boxed)
    client.snapshot(boxed["id"])
    assert yard.git("show", f"{boxed['branch']}:boxed") == "More"
