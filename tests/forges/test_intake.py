"""Which issues are taken. The backlog is paused, so no agent starts."""

from tests.forges.github_server import Answer


def test_only_trusted_labelled_issues_are_taken_and_each_once(stage, github):
    github.host(stage, poll_s=600)
    client = stage.serve().client
    client.pause_backlog()

    def look():
        return stage.client.intake(refresh=True)[0]

    def tasks():
        return {task["title"]: task["state"] for task in stage.client.tasks()}

    github.add_issue("First", f"As written. {stage.home.stored_token()}")
    assert "No repo takes issues" in stage.cli("intake")
    assert github.calls == []

    for _ in range(120):  # They push the first onto the second page.
        github.add_issue("Spam", by="sam")
    github.add_issue("A pull request", pull_request={"url": github.url})
    github.add_issue("Another label", labels=["bug"])
    bos = github.add_issue("By Bo", by="bo")
    latest = github.commit("main", {"new": "Not fetched yet\n"})
    stage.cli("repo-config", "intake_label=agent", "intake_authors=@Ana,cy")
    found = look()
    assert (found["taken"], found["note"], len(found["skipped"])) == (1, None, 100)
    (task,) = client.tasks()
    assert (task["title"], task["sandboxProfile"]) == ("#1 First", "autonomous")
    assert stage.git(stage.repo, "rev-parse", task["baseBranch"]) == latest

    # An edit changes nothing, nor does a second clone or a restart.
    github.issues[1]["body"] = "Edited"
    clone = stage.make_repo("clone", {})
    stage.git(clone, "remote", "add", "origin", f"{github.url}/acme/shop.git")
    client.set_repo_config(clone, {"intakeLabel": "agent", "intakeAuthors": ["ana"]})
    stage.crash()
    client = stage.serve().client
    assert [found["taken"] for found in client.intake(refresh=True)] == [0, 1]
    assert "As written. [token]" in client.task(task["id"])["prompt"]
    client.set_repo_config(clone, {})

    github.before = lambda call: Answer(500)
    assert "is failing (500)" in look()["note"]
    assert tasks() == {"#1 First": "waiting"}
    github.before = lambda call: None

    # With no list, write access counts. A task goes with its label, and comes back only by hand.
    client.set_repo_config(stage.repo, {"intakeLabel": "agent"})
    github.issues[1]["labels"] = []
    look()
    assert tasks() == {"#1 First": "cancelled", f"#{bos} By Bo": "waiting"}
    client.retry_task(task["id"])
    look()
    assert tasks()["#1 First"] == "waiting"
