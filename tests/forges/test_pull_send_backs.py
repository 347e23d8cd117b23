"""Only the answer to a pull request's feedback is pushed by itself, from the agent's own branch."""

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate
from tests.shipyard import write


def test_a_new_prompt_keeps_the_answer_to_feedback_from_being_pushed(stage, github):
    github.host(stage, poll_s=600)
    stage.allow_all_commands()
    client = stage.serve().client
    session = stage.reaches(stage.start(name="work"), "idle/ready")
    write(session, {"a": "1\n"})
    client.open_pull_request(session["id"])
    github.add("issues/1/comments", "bo", body=script(bash(gate("answer"))))
    client.send_pull_request_feedback(session["id"])
    eventually(lambda: stage.events(session, "PreToolUse"))

    client.send(session["id"], script(bash("touch unrelated")))
    eventually(lambda: len(stage.prompts(session)), equals=2)
    stage.open_gate("answer")

    eventually(lambda: len(client.diff(session["id"])["files"]), equals=2)
    stage.reaches(session, "done/finished")
    assert "not pushed by itself" in (
        client.pull_request(session["id"], refresh=True)["note"] or ""
    )
    assert "unrelated" not in github.files("shepherd/work")
    assert client.open_pull_request(session["id"])["note"] is None
    assert "unrelated" in github.files("shepherd/work")


def test_feedback_that_never_reached_the_agent_can_be_sent_again(stage, github):
    github.host(stage, poll_s=600)
    client = stage.serve().client
    session = stage.reaches(stage.start(bash("touch asks")), "blocked/permission")
    write(session, {"a": "1\n"})
    client.open_pull_request(session["id"])
    github.add("issues/1/comments", "bo", body="Count higher")
    client.send_pull_request_feedback(session["id"])
    client.archive(session["id"])
    client.restore(session["id"])

    again = client.send_pull_request_feedback(session["id"])

    assert "Count higher" in stage.message(session, again)["text"]


def test_auto_pr_asks_before_it_pushes_another_branch(stage, github):
    github.host(stage)
    stage.allow_all_commands()
    client = stage.serve().client
    session = stage.start(bash("git switch -qc side; touch a"), auto_pr=True)

    eventually(lambda: stage.requests_of(session) or stage.fresh(session)["pullRequest"])

    assert stage.fresh(session)["pullRequest"] is None
    request = stage.request_of(session)
    assert "on the branch side" in request["input"]["text"]
    write(session, {"a": "Changed since\n"})
    client.diff(session["id"])
    eventually(lambda: stage.requests_of(session), equals=[])
    assert client.open_pull_request(session["id"], from_branch="side")["state"] == "open"
