"""Against a real Gitea, and the stand-in for GitHub."""

import base64

import pytest

from shepherd.client import ApiError
from tests.existing_work.earlier import changed
from tests.forges.gitea_server import Gitea
from tests.forges.github_server import GitHub
from tests.harness import eventually
from tests.shipyard import Shipyard, write


@pytest.mark.extended
def test_a_pull_request_is_continued_and_a_forks_gets_a_new_one(stage):
    def add_file(repo, name, by, **where):
        content = base64.b64encode(f"From {by}\n".encode()).decode()
        made = gitea.call("POST", f"/repos/{repo}/contents/{name}", by, content=content, **where)
        return made["commit"]["sha"]

    def open_pull(by, head, base):
        number = gitea.call("POST", "pulls", by, head=head, base=base, title="Coupons")["number"]
        return gitea.call("GET", f"pulls/{number}")

    with Gitea(stage.folder / "gitea") as gitea:
        gitea.host(stage, poll_s=60)
        yard = Shipyard(stage.serve())
        add_file("ana/shop", "release.txt", "ana", new_branch="release")
        add_file("ana/shop", "cart.py", "bo", branch="release", new_branch="coupons")
        pull = open_pull("bo", "coupons", "release")

        assert [each["number"] for each in yard.client.repo_pull_requests(yard.repo)] == [1]
        said = stage.cli("new", "--from-pr", pull["html_url"])
        assert "from #1 against origin/release (standard)" in said
        session = yard.client.find("pr-1")
        assert changed(yard, session) == ["cart.py"]

        later = add_file("ana/shop", "later.py", "bo", branch="coupons")
        write(session, {"tests.py": "tests\n"})
        assert yard.client.open_pull_request(session["id"])["number"] == 1
        yard.git("merge-base", "--is-ancestor", later, "origin/coupons")
        assert gitea.call("GET", "raw/tests.py?ref=coupons") == "tests\n"
        assert gitea.call("GET", "raw/later.py?ref=coupons") == "From bo\n"
        assert gitea.call("GET", "pulls/1")["title"] == "Coupons"

        # The fork's branch has the name of one in the repo, which must not get the push.
        gitea.call("POST", "forks", "sam", name="shop")
        eventually(lambda: not gitea.call("GET", "/repos/sam/shop", "sam")["empty"])
        theirs = add_file("sam/shop", "fork.py", "sam", branch="main")
        number, main = open_pull("sam", "sam:main", "main")["number"], yard.git("rev-parse", "main")
        session = stage.start(from_pr=number, permission_mode=None)
        assert (session["sandboxProfile"], session["baseBranch"]) == ("autonomous", "main")
        assert changed(yard, session) == ["fork.py"]
        write(session, {"fix.py": "fix\n"})
        opened = gitea.call(
            "GET", f"pulls/{yard.client.open_pull_request(session['id'])['number']}"
        )
        assert opened["body"].startswith(f"Continues #{number}.")
        yard.git("merge-base", "--is-ancestor", theirs, opened["head"]["sha"])
        assert gitea.call("GET", "branches/main")["commit"]["id"] == main

        with pytest.raises(ApiError, match="no pull request #99"):
            stage.start(from_pr=99)
        with pytest.raises(ApiError, match="base of #1 is release"):
            stage.start(from_pr=1, base_branch="main")
        assert yard.git("for-each-ref", "refs/shepherd/fetched") == ""
        stage.crash()


def test_githubs_open_closed_merged_and_forked_pull_requests(stage):
    def continue_with(number, name, **options):
        """Return the session, and the pull request that gets its new file."""
        session = stage.start(from_pr=number, **options)
        before = changed(yard, session)
        write(session, {name: "New\n"})
        opened = github.pull(yard.client.open_pull_request(session["id"])["number"])
        assert {*before, name} <= set(github.files(opened["head"]["sha"]))
        return session["sandboxProfile"], before, opened

    with GitHub() as github:
        github.host(stage, poll_s=60)
        yard = Shipyard(stage.serve())
        own, closed, merged = (github.add_pull(n, {f"{n}.py": n}) for n in ("own", "old", "done"))
        forked = github.add_pull("main", {"fork.py": "fork"}, from_fork=True)
        github.issues[closed]["state"] = "closed"
        github.git("branch", "--delete", "--force", "old")
        github.merge(merged)
        main = github.git("rev-parse", "main")

        listed = yard.client.repo_pull_requests(yard.repo)
        assert [(p["number"], p["isFromFork"]) for p in listed] == [(forked, True), (own, False)]
        with pytest.raises(ApiError, match="is merged"):
            stage.start(from_pr=merged)
        with pytest.raises(ApiError, match="no pull request #99"):
            stage.start(from_pr=99)

        profile, files, opened = continue_with(f"{github.url}/acme/shop/pull/{own}/files", "a.py")
        assert (profile, files, opened["number"]) == ("standard", ["own.py"], own)

        _, files, opened = continue_with(closed, "b.py")
        assert (files, opened["state"], github.issues[closed]["state"]) == (
            ["old.py"],
            "open",
            "closed",
        )

        profile, files, opened = continue_with(forked, "c.py", permission_mode=None)
        assert (profile, files) == ("autonomous", ["fork.py"])
        assert opened["body"].startswith(f"Continues #{forked}.")
        assert github.git("rev-parse", "main") == main

        github.pulls[forked]["fork"] = None
        assert yard.client.repo_pull_requests(yard.repo)[-2]["isFromFork"]
        stage.crash()
