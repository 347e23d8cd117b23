from pathlib import Path

import pytest

from shepherd.client import ApiError
from tests.existing_work.earlier import changed, state_of
from tests.shipyard import Shipyard, write

BO = "Bo Colleague <bo@example.invalid>"


def test_a_colleagues_branch_is_sandboxed_compared_with_its_base_and_credited(shepherd, yard):
    theirs = Shipyard(shepherd, shepherd.folder / "theirs")
    yard.git("clone", "--quiet", ".", str(theirs.repo))
    yard.git("remote", "add", "origin", str(theirs.repo))
    theirs.git("config", "user.name", "Bo Colleague")
    theirs.git("config", "user.email", "bo@example.invalid")
    theirs.commit({"upstream.txt": "Not pulled yet\n"})
    theirs.git("switch", "--quiet", "--create", "coupons")
    theirs.commit({"cart.py": "coupons\n", ".shepherd.toml": 'test = "false"\n'}, "Add coupons")
    yard.configure(sandboxProfile="trusted")
    yard.git("switch", "--quiet", "--create", "elsewhere")

    assert "Did you mean" in shepherd.cli("new", "--from-branch", "coupon", code=1)
    assert "not a branch's name" in shepherd.cli("new", "--from-branch", "coupons:main", code=1)
    said = shepherd.cli("new", "--from-branch", "coupons")

    assert "from origin/coupons against main (standard)" in said
    assert "runs in a sandbox" in said
    assert "pull before you land" in said
    [session] = yard.client.sessions()
    assert changed(yard, session) == [".shepherd.toml", "cart.py"]
    assert "main lacks commits" in yard.client.diff(session["id"])["note"]

    yard.git("branch", "--force", "main", "origin/main")
    write(session, {"more.py": "more\n"})
    yard.land(session, message="Add coupons and more")
    assert f"Co-authored-by: {BO}" in yard.git("log", "-1", "--format=%B", "main")

    # The user may choose to trust it, but the git hooks stay their own.
    theirs.git("switch", "--quiet", "--create", "hooks", "main")
    write(theirs.repo, {".hooks/post-checkout": f"#!/bin/sh\ntouch {shepherd.folder}/ran\n"})
    (theirs.repo / ".hooks/post-checkout").chmod(0o755)
    theirs.git("add", ".hooks")
    theirs.git("commit", "--quiet", "--message", "Add a hook")
    yard.git("config", "core.hooksPath", ".hooks")
    yard.configure(test="true")
    session = shepherd.start_in("trusted", from_branch="origin/hooks")
    assert "run as you" in session["startedFrom"]["notes"][-1]
    assert not (shepherd.folder / "ran").exists()
    yard.land(session, method="merge")
    assert yard.git("log", "-1", "--format=%an <%ae>", "main^2") == BO


def test_a_branch_that_is_checked_out_elsewhere_comes_with_its_changes(shepherd, yard):
    other = Shipyard(shepherd, shepherd.folder / "other")
    yard.git("worktree", "add", "--quiet", "-b", "topic", str(other.repo))
    other.commit({"topic.txt": "topic\n"})
    write(other.repo, {"draft.txt": "draft\n"})
    yard.commit({"later.txt": "later\n"})
    before, tip = state_of(yard), yard.git("rev-parse", "topic")

    session = shepherd.start(from_branch="topic", with_changes=True)

    assert (session["name"], session["baseBranch"]) == ("topic", "main")
    assert session["sandboxProfile"] == "trusted"
    assert changed(yard, session) == ["draft.txt", "topic.txt"]
    yard.commit({"agent.txt": "agent\n"}, folder=session)
    assert (state_of(yard), yard.git("rev-parse", "topic")) == (before, tip)
    with pytest.raises(ApiError, match="its own base"):
        shepherd.start(from_branch="topic", base_branch="topic")


def test_a_sandboxed_agents_branch_keeps_its_sandbox_although_it_has_the_users_name(shepherd, yard):
    first = shepherd.start_in("autonomous")
    yard.commit({"agent.txt": "agent\n"}, folder=first)
    yard.client.snapshot(first["id"])
    yard.git("branch", "renamed", first["branch"])

    second = shepherd.start(from_branch="renamed")

    assert second["sandboxProfile"] == "autonomous"
    assert Path(second["worktreePath"], "agent.txt").exists()
