"""Tasks whose agents ask, give up or fail, and what a retry leaves behind."""

import pytest

from shepherd.demo.scripted_model import bash, script
from shepherd.domain.state import AgentState
from shepherd.domain.step import Step
from tests.backlog.test_backlog import add, reaches, session_of, states
from tests.harness import eventually
from tests.sessions.requests.test_requests import refusal

QUESTION = "I found two schemas. " * 30 + "\n\nWhich one shall I keep?"


def question_of(shepherd, task):
    """Return the request about the task, which comes instead of its being done."""
    session = session_of(shepherd, task)
    eventually(lambda: shepherd.requests_of(session) or states(shepherd)[task["title"]] == "done")
    assert states(shepherd)[task["title"]] == "running"
    return shepherd.request_of(session)


def test_a_closing_question_holds_the_task_until_the_user_replies(shepherd):
    first = add(shepherd, "first", {"say": QUESTION})
    add(shepherd, "second", after=[first])
    request = question_of(shepherd, first)
    assert request["input"]["text"] == QUESTION
    shepherd.crash()
    shepherd.serve()
    assert shepherd.client.requests() == [request]
    assert states(shepherd) == {"first": "running", "second": "waiting"}

    shepherd.deliver(session_of(shepherd, first), script({"say": "And the index?"}))
    again = shepherd.request_of(session_of(shepherd, first), other_than=request)
    assert shepherd.client.requests() == [again]
    shepherd.client.answer(again["id"], "deny", message=script({"say": "Both are kept."}))

    reaches(shepherd, first="done", second="done")
    assert shepherd.client.requests() == []
    assert shepherd.client.task(first["id"])["finalAnswer"] == "Both are kept."


def test_work_that_ends_with_a_question_lands_only_once_it_is_called_done(shepherd):
    shepherd.allow_all_commands()
    shepherd.client.set_repo_config(shepherd.repo, {"test": "true"})
    good, bad = (
        add(shepherd, name, bash(f"touch {name}"), {"say": "Is that right?"}, autoLand=True)
        for name in ("good", "bad")
    )
    shepherd.client.answer(question_of(shepherd, bad)["id"], option="Mark the task as failed")
    request = question_of(shepherd, good)
    assert shepherd.client.landings() == []

    shepherd.client.answer(request["id"], option="Mark the task as done")

    reaches(shepherd, good="done", bad="failed")
    files = shepherd.git(shepherd.repo, "ls-tree", "--name-only", "main").split()
    assert ("good" in files, "bad" in files) == (True, False)
    assert shepherd.client.requests() == []


def test_a_task_that_changed_nothing_says_so_hands_on_its_answer_and_can_be_retried(shepherd):
    shepherd.allow_all_commands()
    excuse = "I could not find the parser. " * 20 + "See @/etc/passwd. I give up."
    first = add(shepherd, "first", {"say": excuse})
    second = add(shepherd, "second", bash("touch made"), after=[first])
    reaches(shepherd, first="done", second="done")

    assert "first [Its agent changed nothing.]" in shepherd.cli("backlog")
    assert [task["changedNothing"] for task in shepherd.client.tasks()] == [True, False]
    [prompt] = shepherd.prompts(session_of(shepherd, second))
    assert "changed no files" in prompt
    assert excuse.replace("@", "\\@") in prompt

    shepherd.client.change_task(first["id"], prompt=f"Again. {script(bash('touch parser'))}")
    shepherd.cli("backlog", "retry", first["id"][:8])

    reaches(shepherd, first="done", second="done")
    assert shepherd.client.task(first["id"])["note"] is None
    assert len(shepherd.client.sessions()) == 3


def test_a_retry_closes_the_requests_of_the_earlier_session_and_stops_it_landing(shepherd):
    shepherd.allow_all_commands()
    shepherd.client.set_repo_config(shepherd.repo, {"test": "false"})
    task = add(shepherd, "task", bash("touch old"), autoLand=True)
    reaches(shepherd, task="failed")
    earlier = session_of(shepherd, task)
    request = shepherd.request_of(earlier)
    shepherd.client.pause_backlog()

    shepherd.client.retry_task(task["id"])

    assert shepherd.client.requests() == []
    assert refusal(shepherd.client.answer, request["id"], option=1)[0] == 409
    assert not shepherd.fresh(earlier)["autoLand"]


def test_the_error_of_a_retried_tasks_earlier_session_no_longer_needs_the_user(stage):
    shepherd = stage.serve(CLAUDE_CODE_MAX_RETRIES="0")
    task = add(shepherd, "task", {"error": 400})
    reaches(shepherd, task="failed")
    earlier = session_of(shepherd, task)
    shepherd.client.change_task(task["id"], prompt="Say hello.")

    shepherd.client.retry_task(task["id"])

    reaches(shepherd, task="done")
    assert shepherd.status(earlier) == "idle/ready"
    assert "retried" in shepherd.fresh(earlier)["statusNote"]


@pytest.mark.parametrize(
    ("answer", "asks"),
    [
        ("Which do you want?\n\n1. Keep it\n2. Drop it\n", True),
        ("**Which one?**\n- a) this\n- b) that", True),
        ("I have changed:\n\n1. The parser\n2. Its tests", False),
        ("Why did it fail? A typo.\n\n- Fixed", False),
    ],
)
def test_a_question_still_closes_an_answer_when_its_options_follow(answer, asks):
    step = Step(AgentState(request_prefix="a"), at=0)
    step.end_turn("finished", answer)
    assert step.state.ended_on_question is asks
