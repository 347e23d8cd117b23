"""Interrupts, Halt and budgets, against real agents that are slow or do not stop at once."""

import os
import signal
from contextlib import contextmanager

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate

TWO_DOLLARS = bash(gate("never")) | {"usage": {"output_tokens": 100_000}}


@contextmanager
def frozen(shepherd, session):
    """The agent reads no key until the block ends, as on a machine that is far too busy."""
    pid = shepherd.processes(session).child_pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def thinking(shepherd, opening="Think hard."):
    """Start an agent whose model has its prompt and has not answered."""
    session = shepherd.start(prompt=f"{opening} {script({'sleep': 600})}")
    eventually(lambda: shepherd.model_heard("sleep"))
    shepherd.shows(session, "esc to interrupt")
    return session


def in_a_command(shepherd, **options):
    session = shepherd.start(bash("sleep 600"), **options)
    eventually(lambda: shepherd.events(session, "PreToolUse"))
    return session


def type_unread_message(shepherd, session, text):
    """Send to a frozen agent, and return the message's id once it has been typed."""
    with shepherd.client.events() as stream:
        message_id, frames = shepherd.client.send(session["id"], text), 0
        while frames < 2:  # One says that it is queued, and the next that it is typed.
            frames += stream.next(60)["data"].get("messageId") == message_id
    return message_id


@pytest.mark.parametrize("is_sent_early", [False, True], ids=["sent after", "sent before"])
def test_a_prompt_that_an_interrupt_puts_back_late_does_not_hold_up_a_message(
    shepherd, is_sent_early
):
    session, text = thinking(shepherd), "Do this instead."

    with frozen(shepherd, session):
        shepherd.http("POST", f"/api/sessions/{session['id']}/interrupt")
        if is_sent_early:
            type_unread_message(shepherd, session, text)
    if not is_sent_early:
        shepherd.reaches(session, "idle/interrupted")
        shepherd.client.send(session["id"], text)

    eventually(lambda: shepherd.client.messages(session["id"])[0]["state"], equals="delivered")
    assert shepherd.prompts(session)[1:] == [text]


def test_a_long_prompt_that_is_put_back_does_not_hold_up_a_message(shepherd):
    session = thinking(shepherd, "".join(f"Requirement {n}.\n" for n in range(60)))

    shepherd.client.interrupt(session["id"])
    long_message = "".join(f"Other requirement {n}.\n" for n in range(60)) + script({"sleep": 600})
    shepherd.deliver(session, long_message)
    eventually(lambda: shepherd.model_heard("Other requirement 59."))
    shepherd.client.interrupt(session["id"])
    shepherd.deliver(session, "Do this instead.")

    assert shepherd.prompts(session)[-1] == "Do this instead."


def test_a_prompt_that_a_person_has_edited_is_their_draft(shepherd):
    session = thinking(shepherd)
    shepherd.press(session, "Escape")
    shepherd.shows(session, "❯\xa0Think hard.")
    shepherd.press(session, "-l", " And more")
    shepherd.shows(session, "And more")

    assert "Queued. Waits for the draft" in shepherd.cli("send", session["name"], "Hello")
    assert "And more" in shepherd.screen(session)


def test_an_interrupt_that_has_no_effect_says_so(shepherd):
    session = in_a_command(shepherd)

    with frozen(shepherd, session), pytest.raises(ApiError, match="has not stopped"):
        shepherd.client.interrupt(session["id"])

    shepherd.reaches(session, "idle/interrupted")
    shepherd.deliver(session, "No second Esc has opened the rewind menu.")


def test_an_agent_past_its_budget_is_interrupted_until_it_has_stopped(stage):
    stage.user_settings(permissions={"allow": ["Bash"]}, editorMode="vim")  # It takes two Escs.
    shepherd = stage.serve()
    session = shepherd.start(TWO_DOLLARS, budget_usd=1.5)

    shepherd.request_of(session)

    eventually(lambda: len(shepherd.events(session, "Interrupt")), equals=1)
    assert shepherd.fresh(session)["statusNote"] is None


def test_an_agent_that_works_again_while_its_budget_is_asked_about_is_stopped_again(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start(TWO_DOLLARS, budget_usd=1.5)
    request = shepherd.request_of(session)

    shepherd.press(session, "-l", script(bash("sleep 600")))
    shepherd.shows(session, "sleep 600")
    shepherd.press(session, "Enter")

    eventually(lambda: len(shepherd.events(session, "Interrupt")), equals=2)
    assert shepherd.requests_of(session) == [request]


@pytest.mark.extended
def test_a_slow_agent_is_not_called_blocked_and_delays_no_other_budget(stage):
    shepherd = stage.serve(SHEPHERD_DAILY_BUDGET_USD="1.5")
    shepherd.allow_all_commands()
    slow = in_a_command(shepherd)

    with frozen(shepherd, slow):
        for _ in range(2):
            shepherd.request_of(shepherd.start(TWO_DOLLARS))
        shepherd.crash()
        shepherd.serve()
        assert shepherd.status(slow) == "running/working"
        assert "until it has stopped" in shepherd.fresh(slow)["statusNote"]

    assert "day's budget" in shepherd.request_of(slow)["summary"]


@pytest.mark.extended
def test_halt_does_not_wait_for_a_message_or_a_start_and_still_stops_those_agents(shepherd):
    shepherd.allow_all_commands()
    slow, quick = in_a_command(shepherd, name="slow"), in_a_command(shepherd)
    shepherd.client.set_repo_config(shepherd.repo, {"setup": gate("set-up")})
    starting = shepherd.start(bash("sleep 600"), name="starting")

    with frozen(shepherd, slow):
        message_id = type_unread_message(shepherd, slow, "Are you there?")
        said = shepherd.cli("halt")
        assert shepherd.message(slow, message_id)["state"] == "queued"
        shepherd.reaches(quick, "idle/interrupted")
    assert "Still being stopped: slow, " in said

    shepherd.open_gate("set-up")
    shepherd.reaches(starting, "idle/interrupted")
    eventually(lambda: shepherd.events(slow, "Interrupt"))


def test_halt_also_ends_the_turn_that_a_queued_prompt_starts(shepherd):
    session = in_a_command(shepherd)
    shepherd.deliver(session, script(bash("sleep 601")))

    assert shepherd.client.halt() == 1

    eventually(lambda: len(shepherd.events(session, "Interrupt")), equals=2)
    shepherd.reaches(session, "idle/interrupted")
