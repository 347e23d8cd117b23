"""Setting a repo up, and what `new` says about the checkout."""

import json

import pytest

from shepherd.client import ApiError
from tests.harness import eventually
from tests.shipyard import Shipyard, write

MAKEFILE = "test:\n\ttest -f ready.log && grep -q secret .env && touch report.txt\n"


def test_init_tries_its_proposal_and_then_work_lands_with_no_further_question(shepherd):
    repo = shepherd.trusted_repo("made", {"Makefile": MAKEFILE, ".gitignore": ".env\n*.log\n"})
    yard = Shipyard(shepherd, repo)
    write(repo, {".env": "secret\n", ".shepherd.toml": "# Ours\r\nmax_agents = 2".encode("utf-16")})
    before = yard.git("status", "--porcelain")

    assert "Add --yes" in shepherd.cli("init", cwd=repo, code=1)
    failed = shepherd.cli("init", "--yes", cwd=repo, code=1)
    assert "make test" in failed
    assert "`test` failed with exit code 2. Nothing was written." in failed
    assert yard.git("status", "--porcelain") == before

    said = shepherd.cli("init", "--yes", "--setup", 'touch "ready.log"', cwd=repo)

    assert "the commands change report.txt" in said
    assert (repo / ".shepherd.toml").read_text() == (
        '# Ours\nmax_agents = 2\nsetup = "touch \\"ready.log\\""\ntest = "make test"\n'
    )
    assert (repo / ".worktreeinclude").read_text() == "/.env\n"
    assert yard.leftovers() == []
    assert "already have all" in shepherd.cli("init", "--yes", "--no-try", cwd=repo)
    assert "another `test`" in shepherd.cli(
        "init", "-y", "--no-try", "--test=true", cwd=repo, code=1
    )

    yard.git("add", "--all")
    yard.git("commit", "--quiet", "--message", "Set up Shepherd")
    yard.configure(maxAgents=3)
    rows = json.loads(shepherd.cli("repo-config", "--effective", "--json", cwd=repo))
    values = {row["key"]: (row["value"], row["source"]) for row in rows}
    assert [values[key] for key in ("test", "max_agents", "land_method")] == [
        ("make test", "file"),
        (3, "yours"),
        ("squash", "default"),
    ]
    session = shepherd.reaches(shepherd.start(repo=repo), "idle/ready")
    write(session, {"work.txt": "work\n"})
    yard.land(session)


def test_a_trial_can_be_cancelled_and_no_file_outside_the_repo_is_touched(shepherd, yard):
    client, repo, outside = shepherd.client, shepherd.repo, shepherd.folder / "outside"
    client.try_setup(repo, {"setup": "sleep 600"})
    eventually(lambda: client.setup_trial(repo)["step"], equals="setup")
    with pytest.raises(ApiError, match="is being tried"):
        client.try_setup(repo, {})
    client.cancel_setup_trial(repo)
    eventually(yard.leftovers, equals=[])
    assert client.setup_trial(repo)["note"] == "It was cancelled."

    outside.write_text("Mine\n")
    write(repo, {"local.log": ""})
    (repo / ".worktreeinclude").symlink_to(outside)
    with pytest.raises(ApiError, match="not an ignored file"):
        client.try_setup(repo, {"include": ["../outside"]})
    with pytest.raises(ApiError, match="symbolic link"):
        client.write_setup(repo, {"test": "true", "include": ["local.log"]})
    assert (outside.read_text(), (repo / ".shepherd.toml").exists()) == ("Mine\n", False)


def test_a_start_says_what_the_agent_does_not_get(shepherd, yard):
    client, repo = shepherd.client, shepherd.repo
    assert client.start_warnings(repo) == []
    yard.commit({"newer.txt": "newer\n"})
    yard.git("remote", "add", "origin", str(shepherd.folder / "remote.git"))
    yard.git("update-ref", "refs/remotes/origin/main", "HEAD")
    yard.git("branch", "--quiet", "--set-upstream-to", "origin/main")
    yard.git("reset", "--quiet", "--hard", "HEAD~1")
    write(repo, {"README.md": "Edited\n", ".shepherd.toml": 'test = "true"\n'})

    said = shepherd.cli("new", "--name", "ann")

    assert "main is 1 commit behind origin/main." in said
    assert "does not get your uncommitted changes to README.md." in said
    assert ".shepherd.toml do not apply until you commit them." in said
    assert ["--onto" in each for each in client.start_warnings(repo, "origin/main")] == [True]
    yard.git("branch", "older")
    yard.commit({".shepherd.toml": 'setup = "true"\n'})
    assert "older has no .shepherd.toml" in client.start_warnings(repo, "older")[0]
