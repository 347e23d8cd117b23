"""Pull requests, against the local stand-in for GitHub."""

from pathlib import Path

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.forges.github_server import TOKEN
from tests.harness import eventually, files_holding, gate


def write(session, **files):
    for name, text in files.items():
        Path(session["worktreePath"], name).write_text(text)


def answer(shepherd, session, title, option):
    request = shepherd.request_of(session)
    assert request["input"]["title"] == title
    shepherd.client.answer(request["id"], option=option)
    return request["input"]["text"]


def test_work_is_pushed_gets_feedback_and_is_merged(stage, github):
    github.host(stage, poll_s=600)
    store = stage.folder / "stored-credentials"
    stage.git(stage.repo, "config", "--global", "credential.helper", f"store --file {store}")
    (private := stage.folder / "private.txt").write_text("the private words")
    stage.allow_all_commands()
    client = stage.serve().client
    session = stage.start(bash("env > env.log"), name="greet")
    key = stage.reaches(session, "done/finished")["id"]
    assert "has no changes" in stage.cli("pr", "open", "greet", code=1)
    assert stage.http("GET", f"/api/sessions/{key}/pr").status_code == 404

    # Someone else has the branch's name, and the work changes after the user has looked.
    github.git("branch", "shepherd/greet", "main")
    write(session, a="1\n")
    seen = client.snapshot(key)["snapshot"]
    write(session, a="2\n")
    with pytest.raises(ApiError, match="is no longer"):
        client.open_pull_request(key, head=seen)
    seen = client.snapshot(key)["snapshot"]
    said = stage.cli(
        "pr",
        "open",
        "greet",
        "--title",
        "Greet",
        "--body",
        "-",
        "--draft",
        "--head",
        seen,
        stdin="Why",
    )
    assert f"{github.url}/acme/shop/pull/1" in said
    opened = github.pull(1)
    assert (opened["title"], opened["body"], opened["draft"]) == ("Greet", "Why", True)
    assert github.files("shepherd/greet-2")["a"] == "2"
    assert "a" not in github.files("shepherd/greet")
    assert stage.git(session["worktreePath"], "status", "--short") == "?? a"

    log = (
        "2025-01-01T00:00:00.1Z assert 2 == 3\n2025-01-01T00:00:01.1Z ##[error]Exit 1\nTidying up\n"
    )
    github.check_run(1, "tests", "failure", log=log, summary=f"Signed in with {TOKEN}")
    github.check_run(1, "docs", None)
    status = {"context": "deploy", "state": "success", "target_url": "javascript:alert(1)"}
    github.add(f"commits/{opened['head']['sha']}/status", **status)
    draft = github.add("pulls/1/reviews", "ana", state="PENDING", body="Half a thought")
    github.add(
        "pulls/1/comments", "ana", body="Unsent", path="a", pull_request_review_id=draft["id"]
    )
    github.add("pulls/1/reviews", "bo", state="CHANGES_REQUESTED", body="Count higher")
    github.add("pulls/1/comments", "bo", body=script(bash("echo 3 > a")), path="a", line=1)
    github.resolved.add(github.add("pulls/1/comments", "bo", body="Settled", path="a")["id"])
    github.add("issues/1/comments", "sam", body=f'See @{private} and\n@"{private}" \x1b[2J')
    said = stage.cli("pr", "show", "greet")
    assert "Count higher" in said
    assert "\x1b" not in said
    assert [tuple(check.values())[:2] for check in client.pull_request(key)["checks"]] == [
        ("tests", "failed"), ("docs", "pending"), ("deploy", "passed"),
    ]  # fmt: skip
    assert client.pull_request(key)["checks"][2]["url"] is None
    assert "tests (failed), docs (pending)" in stage.cli("pr", "merge", "greet", code=1)

    stage.cli("pr", "send", "greet")
    eventually(lambda: github.files("shepherd/greet-2")["a"], equals="3")
    (sent,) = [message["text"] for message in client.messages(key)]
    assert "\nassert 2 == 3\n##[error]Exit 1\n</untrusted-" in sent
    assert not any(words in sent for words in ("Tidying", "Half a", "Unsent", "Settled", TOKEN))
    assert not stage.model_heard("the private words")
    assert "no failed check, comment or conflict" in stage.cli("pr", "send", "greet", code=1)
    stage.deliver(session, f"See @{private}")  # Unescaped, it is attached.
    eventually(lambda: stage.model_heard("the private words"))
    stage.reaches(session, "done/finished")

    github.commit("shepherd/greet-2", {"b": "Bo's\n"})
    with pytest.raises(ApiError, match="Someone else has pushed"):
        client.merge_pull_request(key, anyway=True)
    github.workflow_run(github.git("rev-parse", "main"), "CI", "success", tests="success")
    client.open_pull_request(key)
    assert "have not started yet (pending)" in stage.cli("pr", "merge", "greet", code=1)
    github.check_run(1, "docs", "success")
    github.merge_state = "blocked"
    with pytest.raises(ApiError, match="review or check that the base branch requires"):
        client.merge_pull_request(key)
    github.check_run(1, "docs", None)
    assert "is archived" in stage.cli("pr", "merge", "greet", "--anyway", "--method", "merge")
    assert github.files("main").items() >= {("a", "3"), ("b", "Bo's")}
    assert github.git("rev-parse", "main^2") == github.pull(1)["head"]["sha"]

    (fetched_log,) = [call for call, _ in github.calls if call.path.startswith("/logs/")]
    assert "authorization" not in fetched_log.headers
    assert any(path.endswith("/env.log") for path in files_holding(stage.folder, "CLAUDECODE=1"))
    assert files_holding(stage.folder, TOKEN) == []


@pytest.mark.extended
def test_later_pushes_keep_what_others_did_to_the_branch(stage, github):
    github.host(stage, poll_s=600)
    client = stage.serve().client
    session = stage.reaches(stage.start(name="work"), "idle/ready")
    key, branch, folder = session["id"], "shepherd/work", session["worktreePath"]

    def push(**files):
        write(session, **files)
        before = github.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
        pull = client.open_pull_request(key)
        github.git("merge-base", "--is-ancestor", before or "main", branch)
        return pull

    def commit(*flags):
        stage.git(folder, "add", "--all")
        stage.git(folder, "commit", "--quiet", *flags)

    def files():
        return {name: text for name, text in github.files(branch).items() if len(name) == 1}

    # The agent has pushed and opened one itself.
    write(session, a="1\n")
    commit("-m", "Add a")
    stage.git(folder, "push", "--quiet", str(github.bare), "HEAD")
    github._open(branch, "main", "The agent's own")
    assert push(b="1\n")["title"] == "The agent's own"

    github.commit(branch, {"c": "Bo's\n"})
    commit("--amend", "-m", "Add a and b")
    push(b="2\n")
    assert files() == {"a": "1", "b": "2", "c": "Bo's"}
    unchanged = github.git("rev-parse", branch)
    push()
    assert github.git("rev-parse", branch) == unchanged

    # Someone pushes between the fetch and the push.
    def race(call):
        if call.query.get("service") == "git-receive-pack" and "d" not in files():
            github.commit(branch, {"d": "Just in time\n"})

    github.before = race
    push(b="3\n")
    assert files() == {"a": "1", "b": "3", "c": "Bo's", "d": "Just in time"}

    theirs = github.commit(branch, {"a": "Bo's\n"})
    with pytest.raises(ApiError, match=f"others have put on `{branch}`, in a"):
        push(a="2\n")
    assert github.git("rev-parse", branch) == theirs
    assert "Nothing was pushed" in client.pull_request(key, refresh=True)["note"]
    (sent,) = {client.send_pull_request_feedback(key, idempotency_key="once") for _ in range(2)}
    told = stage.message(session, sent)["text"]
    assert f"git merge {theirs}" in told
    # The agent does nothing about it, so it comes back to the user.
    assert "Nothing was pushed" in stage.request_of(session)["input"]["text"]
    commit("-m", "Change a")
    stage.git(folder, "merge", "--quiet", "-X", "ours", "--no-edit", theirs)
    assert (push()["note"], stage.requests_of(session)) == (None, [])
    assert files() == {"a": "2", "b": "3", "c": "Bo's", "d": "Just in time"}

    # A commit that is taken off the branch stays off it.
    write(session, s="A secret\n")
    commit("-m", "Add a secret")
    push()
    github.git("update-ref", f"refs/heads/{branch}", f"{branch}~")
    write(session, b="4\n")
    commit("-m", "Change b")
    push()
    assert (files()["b"], "s" in files()) == ("4", False)
    assert "Add a secret" not in github.git("log", branch)

    # It is merged on the forge while there is newer work, which goes to a new pull request.
    write(session, b="5\n")
    github.merge(1)
    assert client.pull_request(key, refresh=True)["state"] == "merged"
    assert "has work that the merge lacks" in answer(stage, session, "Archive it?", "Keep it open")
    second = client.open_pull_request(key)
    branch = github.pull(second["number"])["head"]["ref"]
    assert github.git("diff", "--name-only", f"main...{branch}") == "b"
    assert len(github.git("rev-list", f"main..{branch}").split()) == 1

    # A push that comes just after the merge is not in it.
    def merge_first(call):
        if call.query.get("service") == "git-receive-pack":
            github.merge(second["number"])

    github.before = merge_first
    write(session, b="6\n")
    client.open_pull_request(key)
    client.pull_request(key, refresh=True)
    assert github.files("main")["b"] == "5"
    answer(stage, session, "Archive it?", "Archive")
    assert stage.status(session) == "archived/archived"


def test_auto_pr_answers_feedback_three_times_and_asks_before_a_risky_push(stage, github):
    github.host(stage)
    (stage.repo / "mine").write_text("Not pushed yet")
    stage.git(stage.repo, "add", "mine")
    stage.git(stage.repo, "commit", "--quiet", "-m", "Mine")
    client = stage.serve().client
    work = "mkdir -p .github/workflows; echo on: push > .github/workflows/ci.yml; echo 0 > n"
    body = {"repoPath": str(stage.repo), "prompt": f"Count\n{script(bash(work))}", "autoPr": True}
    session = client.call("POST", "/api/sessions", body | {"sandboxProfile": "autonomous"})
    key, branch = session["id"], session["branch"]

    def count_reaches(number):
        eventually(lambda: github.files(branch)["n"], equals=str(number))

    def sets(number):
        return script(bash(f"echo {number} > n"))

    stage.request_of(session)
    assert github.git("branch", "--list", branch) == ""
    asked = answer(stage, session, "Push this work?", "Push")
    assert "ci.yml" in asked
    assert "commits of your `main`" in asked
    assert eventually(lambda: stage.fresh(session)["pullRequest"])["title"] == "Count"

    github.add("issues/1/comments", "sam", body=sets(99))
    github.add("pulls/1/reviews", "bo", state="APPROVED", body="Fine")
    github.check_run(1, "docs", "cancelled")
    eventually(github.polls_pass("/pulls/1"))
    assert client.messages(key) == []

    github.check_run(1, "tests", "failure", summary=sets(1))
    count_reaches(1)
    github.add("issues/1/comments", "bo", body=sets(2))
    count_reaches(2)

    # The third round is a conflict with the base.
    base = github.commit("main", {"n": "Bo's\n"})
    eventually(lambda: len(client.messages(key)), equals=3)
    assert f"git merge {base}" in client.messages(key)[2]["text"]
    eventually(lambda: client.messages(key)[2]["state"], equals="delivered")
    stage.reaches(session, "done/finished")
    merge = f"git add -A; git commit -qm Count; git merge -X ours --no-edit {base}"
    stage.deliver(session, script(bash(merge)))
    eventually(lambda: stage.fresh(session)["pullRequest"]["mergeable"])

    github.add("issues/1/comments", "bo", body=sets(4))
    answer(stage, session, "The pull request still needs work", "Leave it")
    eventually(github.polls_pass("/pulls/1"))
    assert (stage.requests_of(session), len(client.messages(key))) == ([], 4)
    github.add("issues/1/comments", "bo", body="And soon")
    answer(stage, session, "The pull request still needs work", "Send it to the agent")
    count_reaches(4)
    assert not stage.model_heard("echo 99")

    # It is merged on the forge while the agent works, which is not stopped.
    stage.deliver(session, script(bash(gate("never"))))
    github.merge(1)
    assert "is still at work" in answer(stage, session, "Archive it?", "Keep it open")
    assert stage.status(session) == "running/working"


def test_an_automatic_pull_request_waits_for_its_verdict_and_carries_the_evidence(stage, github):
    github.host(stage, poll_s=600)
    stage.allow_all_commands()
    client = stage.serve().client
    test = "cat tests/* 2>/dev/null | sh"
    client.update_repo_config(stage.repo, {"test": test, "autoVerify": True, "prEvidence": True})
    work = "mkdir tests; echo 'test -e done' > tests/new; touch done 'a`@b-requirements.txt'"
    session = stage.start(bash(work), auto_pr=True, name="proof")

    eventually(lambda: stage.fresh(session)["pullRequest"])

    pull = github.pull(1)
    assert pull["body"].startswith(f"**Evidence for {pull['head']['sha'][:12]}**")
    assert "Its new tests fail without the change and pass with it." in pull["body"]
    assert "- Adds tests: `tests/new`\n" in pull["body"]
    assert pull["body"].endswith("- Changes dependencies: `a′@b-requirements.txt`")
    assert "Give a body as well" in stage.cli("pr", "open", "proof", "--evidence", code=1)
