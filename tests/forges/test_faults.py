"""A forge that fails, and a server that is killed."""

import time
from contextlib import suppress
from pathlib import Path

import pytest

from shepherd.client import ApiError, ServerUnreachable
from shepherd.demo.scripted_model import bash, script
from shepherd.domain.errors import ToolFailed
from tests.forges.github_server import HANG_UP, REPO, TOKEN, Answer, refusal
from tests.harness import eventually, git_hook


def start_with_auto_pr(stage, **fields):
    body = {"repoPath": str(stage.repo), "prompt": f"Go. {script(bash('echo 1 > a'))}"}
    body |= {"autoPr": True, "permissionMode": "manual", **fields}
    return stage.client.call("POST", "/api/sessions", body)


def test_each_fault_is_named_and_loses_nothing(stage, github):
    github.host(stage)
    stage.allow_all_commands()
    client = stage.serve().client

    def note():
        return stage.fresh(session)["pullRequest"]["note"] or ""

    def asked():
        return "".join(request["input"]["text"] for request in stage.requests_of(session))

    # It is down when the agent finishes, and then its hook rejects the push.
    github.before = lambda call: Answer(503)
    hook = github.bare / "hooks" / "pre-receive"
    git_hook(hook, "echo 'GH013: a secret was found'; exit 1")
    session = start_with_auto_pr(stage)
    key = session["id"]
    eventually(lambda: "keeps trying" in asked())
    given_up = start_with_auto_pr(stage, name="given-up")
    stage.request_of(given_up)
    client.archive(given_up["id"])
    github.before = lambda call: None
    eventually(lambda: "remote: GH013: a secret was found" in asked())
    assert "pre-receive hook declined" in asked()

    # The forge makes the pull request, and its answer is lost.
    hook.unlink()
    github.after = lambda call: (
        HANG_UP if (call.method, call.path) == ("POST", f"{REPO}/pulls") else None
    )
    client.answer(stage.request_of(session)["id"], option="Try again")
    eventually(lambda: stage.fresh(session)["pullRequest"])
    eventually(asked, equals="")
    assert len(github.pulls) == 1
    github.after = lambda call: None

    for fault, words in (
        (HANG_UP, "Could not reach GitHub"),
        (Answer(502, b"<html>"), "is failing (502)"),
        (Answer(200, b"<html>Sign in to the Wi-Fi"), "did not answer as GitHub does"),
        (refusal(401, "Bad credentials"), "refuses the token"),
        (refusal(404, "Not Found"), "what the token may do"),
    ):
        github.before = lambda call, fault=fault: fault
        eventually(lambda words=words: words in note())
        with pytest.raises(ApiError) as refused:
            client.merge_pull_request(key)
        assert (refused.value.status, words in str(refused.value)) == (409, True)
    github.before = lambda call: None
    eventually(note, equals="")

    # The user's own hook runs, and is heard.
    hook = stage.repo / ".git/hooks/pre-push"
    git_hook(hook, "echo 'Lint first'; exit 1")
    Path(session["worktreePath"], "a").write_text("2\n")
    with pytest.raises(ApiError, match="Lint first"):
        client.open_pull_request(key)
    hook.unlink()

    # A closed pull request is left alone, until the user asks for another.
    github.issues[1]["state"] = "closed"
    eventually(lambda: client.pull_request(key)["state"], equals="closed")
    assert client.open_pull_request(key)["number"] == 2

    assert github.git("branch", "--list", given_up["branch"]) == ""
    assert len(github.pulls) == 2

    reset = int(time.time()) + 3_000
    limit = refusal(
        403, "API rate limit exceeded", x_ratelimit_remaining=0, x_ratelimit_reset=reset
    )
    github.before = lambda call: limit
    eventually(lambda: "rate limit" in note())
    calls = len(github.calls)
    with pytest.raises(ApiError, match="rate limit"):
        client.pull_request(key, refresh=True)
    assert len(github.calls) == calls


def test_a_remote_off_the_forge_is_explained_and_gets_no_token(stage, github):
    github.host(stage, poll_s=600)
    client = stage.serve().client
    session = stage.reaches(stage.start(), "idle/ready")
    Path(session["worktreePath"], "a").write_text("1\n")
    elsewhere = f"http://localhost:{github.server_port}/acme/shop.git"
    stage.git(stage.repo, "remote", "add", "elsewhere", elsewhere)
    stage.git(stage.repo, "remote", "add", "folder", str(github.bare))
    for config, words in (
        ({"remote": "nowhere"}, "has no remote `nowhere`"),
        ({"remote": "folder"}, "is not on a forge"),
        ({"remote": "elsewhere"}, "no known forge"),
        ({"remote": "elsewhere", "forge": "gitea"}, "Set SHEPHERD_GITEA_URL"),
        ({"remote": "elsewhere", "forge": "github"}, "git could not read `elsewhere`"),
    ):
        client.set_repo_config(stage.repo, config)
        with pytest.raises(ApiError, match=words):
            client.open_pull_request(session["id"])
    strays = [call for call, _ in github.calls if call.headers["host"].startswith("localhost")]
    assert {"authorization" in call.headers for call in strays} == {False}

    client.set_repo_config(stage.repo, {})
    github.git("branch", "--move", "main", "trunk")
    with pytest.raises(ApiError, match="no branch `main`"):
        client.open_pull_request(session["id"])
    with pytest.raises(ApiError, match="is external"):
        client.open_pull_request(client.create_external_session()["id"])
    for body in ({"head": "--all"}, {"title": "x" * 251}, {"drafft": True}):
        assert stage.http("POST", f"/api/sessions/{session['id']}/pr", json=body).status_code == 400

    # An SSH alias works once its forge is named. This `ssh` runs git's command here.
    github.git("branch", "--move", "trunk", "main")
    ssh, its_env = stage.folder / "ssh", stage.folder / "ssh.env"
    ssh.write_text(f"#!/bin/sh\nenv >> {its_env}\nfor last; do :; done\ncd {github.root}\n")
    ssh.write_text(ssh.read_text() + 'exec sh -c "$last"\n')
    ssh.chmod(0o755)
    stage.git(stage.repo, "config", "core.sshCommand", str(ssh))
    stage.git(stage.repo, "remote", "set-url", "origin", "git@work.invalid:acme/shop.git")
    client.set_repo_config(stage.repo, {"forge": "github"})
    assert client.open_pull_request(session["id"])["state"] == "open"
    assert TOKEN not in its_env.read_text()


def test_a_kill_at_every_step_from_issue_to_merge_doubles_nothing(stage, github):
    github.host(stage)
    stage.serve().client.set_repo_config(stage.repo, {"intakeLabel": "agent"})
    steps = set()

    def kill_once(call):
        """The forge has done its part, and the server never hears of it."""
        step = call.method, call.path, call.query.get("service")
        if step not in steps and "authorization" in call.headers:
            steps.add(step)
            stage.server.kill()

    def survives(probe):
        def look():
            try:
                return probe()
            except ServerUnreachable:
                stage.server.wait()
                with suppress(ToolFailed):  # It may be killed again at once.
                    stage.serve()

        return eventually(look, timeout_s=120)

    github.after = kill_once
    issue = github.add_issue("Count", script(bash("echo 1 > a")))
    (session,) = survives(lambda: stage.client.sessions())
    number = survives(lambda: stage.fresh(session)["pullRequest"])["number"]
    github.add(f"issues/{number}/comments", "bo", body=script(bash("echo 2 > a")))
    survives(lambda: stage.client.tasks() and github.files("shepherd/issue-1")["a"] == "2")
    survives(
        lambda: github.pulls[number]["merged_at"] or stage.client.merge_pull_request(session["id"])
    )
    survives(lambda: stage.status(session) == "archived/archived")

    writes = {(method, path.rpartition("/")[2]) for method, path, _ in steps if method != "GET"}
    assert writes >= {("POST", "git-receive-pack"), ("POST", "pulls"), ("PUT", "merge")}
    assert github.issues[issue]["state"] == "closed"
    assert github.git("rev-list", "--count", "main") == "2"
    assert github.git("rev-list", "--count", "shepherd/issue-1") == "3"
    assert github.git("branch", "--format=%(refname:short)").split() == ["main", "shepherd/issue-1"]
    assert len(github.pulls) == 1
    assert len(survives(lambda: stage.client.tasks())) == 1
    assert len(survives(lambda: stage.client.messages(session["id"]))) == 1
