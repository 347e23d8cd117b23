"""Each kind of answer, to the real CLI."""

from pathlib import Path

import pytest
from websockets.sync.client import connect

from shepherd import ApiError
from shepherd.demo.scripted_model import ask, bash, plan, question, script, subagent
from tests.harness import eventually

DATABASE = question("Which database?", {"SQLite": "A file", "Postgres": "A server"})
CHECKS = question(
    "Which checks?", {"Lint": "Style", "Types": "mypy", "Tests": "pytest"}, several=True
)


@pytest.fixture(params=["hooks", "polling"])
def either_way(stage, request):
    return stage.serve(SHEPHERD_HOOKS_INGEST="1" if request.param == "hooks" else "0")


def made(session, name):
    return Path(session["worktreePath"], name).exists()


def refusal(action, *args, **more):
    with pytest.raises(ApiError) as caught:
        action(*args, **more)
    return caught.value.status, str(caught.value)


def test_allow_runs_the_tool_and_a_late_answer_cannot_approve_the_next(either_way):
    shepherd = either_way
    session = shepherd.start(bash("touch first"), bash("touch second"))
    first = shepherd.request_of(session)
    assert (first["kind"], first["toolName"], first["agentId"]) == ("permission", "Bash", None)
    assert first["input"]["command"] == "touch first"
    assert shepherd.status(session) == "blocked/permission"

    shepherd.client.answer(first["id"], "allow")
    second = shepherd.request_of(session, other_than=first)

    assert refusal(shepherd.client.answer, first["id"], "allow")[0] == 409
    assert shepherd.requests_of(session) == [second]
    shepherd.client.answer(second["id"], "deny", message="Use a marmoset instead.")
    eventually(lambda: shepherd.model_heard("Use a marmoset instead."))
    shepherd.reaches(session, "done/finished")
    assert (made(session, "first"), made(session, "second")) == (True, False)


def test_remember_covers_the_same_command_and_no_other(shepherd):
    same = bash("echo * >> listed")
    session = shepherd.start(same, same, same, bash("echo other >> listed"))
    first = shepherd.request_of(session)

    shepherd.client.answer(first["id"], "allow", remember=True)

    assert shepherd.request_of(session)["input"]["command"] == "echo other >> listed"
    assert len(Path(session["worktreePath"], "listed").read_text().splitlines()) == 3
    assert len(shepherd.frames(session, "request:new")) == 2


def test_questions_take_labels_and_free_text(shepherd):
    session = shepherd.start(ask(DATABASE, CHECKS))
    request = shepherd.request_of(session)
    assert (request["kind"], shepherd.status(session)) == ("question", "blocked/question")

    status, error = refusal(shepherd.client.answer, request["id"], "allow")
    assert status == 400
    assert '"Which checks?"' in error
    answers = {"Which database?": "Whatever is cheapest", "Which checks?": "Lint, Tests"}
    shepherd.client.answer(request["id"], answers=answers)

    shepherd.reaches(session, "done/finished")
    assert shepherd.events(session, "PostToolUse")[0]["payload"]["tool_input"]["answers"] == answers


def test_with_no_hook_questions_are_answered_page_by_page(stage):
    shepherd = stage.serve(SHEPHERD_HOOKS_INGEST="0")
    session = shepherd.start(ask(DATABASE, CHECKS))
    first = shepherd.request_of(session)
    shepherd.client.answer(first["id"], answers={"Which database?": "Whatever is cheapest"})
    second = shepherd.request_of(session, other_than=first)
    shepherd.client.answer(second["id"], answers={"Which checks?": "Lint, Tests"})

    shepherd.reaches(session, "done/finished")
    shepherd.shows(session, "→ Whatever is cheapest")
    shepherd.shows(session, "→ Lint, Tests")


def test_a_plan_can_be_rejected_and_then_approved(either_way):
    shepherd = either_way
    session = shepherd.start(*plan("# Plan\n\n1. Add the parser\n"), permission_mode="plan")
    first = shepherd.request_of(session)
    assert (first["kind"], shepherd.status(session)) == ("plan", "blocked/plan")
    assert "1. Add the parser" in first["input"]["plan"]

    shepherd.client.answer(first["id"], "deny", message="Add tests as well.")
    eventually(lambda: shepherd.model_heard("Add tests as well."))
    shepherd.reaches(session, "done/finished")
    shepherd.deliver(session, script(*plan("1. Add the parser\n2. Add tests\n")))
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")

    shepherd.reaches(session, "done/finished")
    shepherd.shows(session, "manual mode on")


def test_a_plan_can_be_approved_into_another_mode(shepherd):
    session = shepherd.start(*plan("1. Touch it"), bash("touch unasked"), permission_mode="plan")

    shepherd.client.answer(shepherd.request_of(session)["id"], permission_mode="acceptEdits")

    shepherd.reaches(session, "done/finished")
    assert made(session, "unasked")


def test_the_terminal_can_answer_first(shepherd):
    session = shepherd.start(bash("touch approved"))
    request = shepherd.request_of(session)

    shepherd.choose_in_terminal(session, "1")

    shepherd.reaches(session, "done/finished")
    assert refusal(shepherd.client.answer, request["id"], "deny")[0] == 409
    assert made(session, "approved")


def test_a_subagents_request_is_answered_through_its_hook(shepherd):
    session = shepherd.start(subagent("Make it", bash("touch sub")), {"say": "It is on."})
    request = shepherd.request_of(session)
    assert request["agentId"] == shepherd.client.subagents()[session["id"]][0]["agentId"]
    eventually(lambda: shepherd.events(session, "Stop"))
    assert shepherd.status(session) == "blocked/permission"

    shepherd.client.answer(request["id"], "allow")

    shepherd.reaches(session, "done/finished")
    assert made(session, "sub")


def test_a_subagents_request_is_drawn_for_a_person_at_the_terminal(shepherd):
    session = shepherd.start(subagent("Make it", bash("touch sub")), {"say": "It is on."})
    request = shepherd.request_of(session)

    url = f"ws{shepherd.client.url[4:]}/pty/{session['id']}?cols=100&rows=40"
    with connect(url, additional_headers=shepherd.client.headers, proxy=None, max_queue=None):
        shepherd.shows(session, "from the general-purpose agent")

    assert shepherd.requests_of(session) == [request]
    shepherd.client.answer(request["id"], "allow")  # With keys, now that no hook is held.
    shepherd.reaches(session, "done/finished")
    assert made(session, "sub")


@pytest.mark.parametrize("prompt", ["Say hello.", "update"])
def test_the_trust_dialog_is_a_request_and_the_prompt_waits_for_it(shepherd, prompt):
    session = shepherd.start(prompt=prompt, repo=shepherd.make_repo("unknown", {}))
    request = shepherd.request_of(session)
    assert (request["kind"], request["summary"]) == ("dialog", "Trust this repository?")
    assert request["input"]["options"] == ["No, exit", "Yes, I trust this repository"]
    assert shepherd.status(session) == "blocked/dialog"
    assert refusal(shepherd.client.answer, request["id"], option=7)[0] == 400

    shepherd.client.answer(request["id"], "allow")

    shepherd.reaches(session, "done/finished")
    assert shepherd.prompts(session) == [prompt]


def test_refusing_trust_ends_the_agent_and_a_resume_still_has_the_prompt(shepherd):
    session = shepherd.start(prompt="Say hello.", repo=shepherd.make_repo("unknown", {}))
    shepherd.client.answer(shepherd.request_of(session)["id"], "deny")
    assert shepherd.reaches(session, "done/exited")["exitCode"] == 1

    shepherd.client.resume(session["id"])
    shepherd.client.answer(
        shepherd.request_of(session)["id"], option="Yes, I trust this repository"
    )

    shepherd.reaches(session, "done/finished")
    assert shepherd.prompts(session) == ["Say hello."]


def test_an_answer_needs_a_decision_and_a_known_request(shepherd):
    session = shepherd.client.create_external_session()
    shepherd.post_hook(session, "PermissionRequest", tool_name="Bash", tool_input={"command": "x"})
    path = f"/api/requests/{shepherd.request_of(session)['id']}/answer"

    assert shepherd.http("POST", path, json={}).status_code == 400
    assert shepherd.http("POST", path, json={"decision": "maybe"}).status_code == 400
    assert "terminal of its own" in shepherd.http("POST", path, json={"decision": "allow"}).text
    assert refusal(shepherd.client.answer, "nothing", "allow")[0] == 404


def test_a_dialog_that_only_takes_enter_can_be_answered(shepherd):
    session = shepherd.start(bash("git tag auto"), permission_mode="auto")
    notice = shepherd.request_of(session)
    assert (notice["kind"], notice["input"]["options"]) == ("dialog", ["Stay in auto mode"])

    shepherd.client.answer(notice["id"], option=1)
    shepherd.client.answer(shepherd.request_of(session, other_than=notice)["id"], "allow")

    shepherd.reaches(session, "done/finished")
    assert shepherd.git(shepherd.repo, "tag") == "auto"
