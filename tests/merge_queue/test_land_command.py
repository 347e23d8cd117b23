"""What `shepherd land` says before and after a landing, and where it lands."""

import json

from tests.shipyard import write


def test_land_shows_its_message_and_warnings_and_takes_several_sessions_and_a_target(
    shepherd, yard
):
    yard.git("switch", "--quiet", "--detach")
    yard.commit({"experiment.txt": "Not for main\n"})
    detached = shepherd.start(name="detached")
    yard.git("switch", "--quiet", "main")
    cart = shepherd.start(name="cart")
    yard.commit({"test.txt": "1\n"}, "test: cover carts", folder=cart)
    yard.commit({"cart.txt": "1\n"}, "feat: add carts", folder=cart)
    write(cart, {"notes.txt": "loose\n", "vendor/lib.txt": "nested\n"})
    shepherd.git(cart["worktreePath"], "init", "--quiet", "vendor")
    write(detached, {"fix.txt": "1\n"})
    write(yard.repo, {".shepherd.toml": "test = 'true'\n"})
    trailer = f"Shepherd-Session: cart ({cart['id'][:8]})"
    message = f"feat: add carts\n\n* test: cover carts\n\nAlso add notes.txt.\n\n{trailer}"

    preview = json.loads(shepherd.cli("land", "cart", "--dry-run", "--json"))
    assert (preview["message"], yard.client.landings()) == (message, [])
    said = shepherd.cli("land", "detached", "cart", code=1)

    assert "Choose a branch with `--onto BRANCH`" in said
    assert "Not landed: detached." in said
    before, _, after = said.partition("Landed on main")
    assert "    feat: add carts\n" in before
    assert "Warning: The repo has no `test` command" in before
    assert ".shepherd.toml in your checkout is not the one that is committed" in before
    assert "nested git repos and submodules were left out" in after
    assert yard.git("log", "-1", "--format=%B") == message
    assert "nested git repo" in shepherd.cli("land", "cart", code=1)

    assert "Did you mean `main`?" in shepherd.cli("land", "detached", "--onto", "mian", code=1)
    assert "Landed on main" in shepherd.cli("land", "detached", "--onto", "main")
    assert yard.git("show", "--format=%s", "--name-only") == "Add fix.txt\n\nfix.txt"
    assert shepherd.fresh(detached)["baseBranch"] == "main"
    assert yard.client.diff(detached["id"])["files"] == []

    # The commits that were squashed before are not described again, even after a merge.
    shepherd.git(cart["worktreePath"], "clean", "-ffdq")
    shepherd.git(cart["worktreePath"], "merge", "--quiet", "--no-edit", "main")
    yard.commit({"cart.txt": "2\n"}, "fix: count carts", folder=cart)
    assert yard.client.preview_landing(cart["id"])["message"] == f"fix: count carts\n\n{trailer}"


def test_a_base_that_fails_or_is_behind_its_remote_is_not_the_agents_fault(shepherd, yard):
    session, runs = shepherd.start(), shepherd.folder / "runs"
    write(session, {"work.txt": "work\n"})
    yard.commit({"broken": "1\n"})
    yard.configure(test=f"echo >> {runs}; ls; ! test -e broken")

    failed = yard.land(session, "failed")

    assert "also fails on main without this work" in failed["note"]
    assert "--- On main, without the work ---" in failed["output"]
    assert (failed["round"], yard.client.messages(session["id"])) == (0, [])

    remote = shepherd.folder / "remote.git"
    yard.commit({"broken": None})
    yard.commit({"theirs.txt": "1\n"})
    yard.git("clone", "--quiet", "--bare", ".", str(remote))
    yard.git("remote", "add", "origin", str(remote))
    yard.git("reset", "--quiet", "--hard", "main^")
    yard.configure(test=f"echo >> {runs}", landPush=True)
    runs.unlink()
    yard.client.answer(shepherd.request_of(session)["id"], option="Try again")
    yard.reaches(failed, "failed", output="")
    assert (
        "origin has commits that your main lacks" in shepherd.request_of(session)["input"]["text"]
    )
    assert not runs.exists()

    yard.git("fetch", "--quiet")
    assert "1 commit behind" in yard.client.preview_landing(session["id"])["warnings"][0]
    yard.git("merge", "--quiet", "origin/main")
    yard.client.answer(shepherd.request_of(session)["id"], option="Try again")
    assert yard.reaches(failed, "landed")["commit"] == shepherd.git(remote, "rev-parse", "main")
