"""`shepherd answer` at a terminal, with a person who types more than it has asked for."""

from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash
from tests.cli.terminal import at_a_terminal


def waiting_agent(shepherd, file="approved"):
    session = shepherd.start(bash(f"touch {file}"))
    return session, shepherd.request_of(session)


def test_keys_typed_before_a_request_is_shown_do_not_answer_it(shepherd):
    (first, _), (_, unseen) = waiting_agent(shepherd), waiting_agent(shepherd, "other")

    with at_a_terminal(shepherd, "answer", typed_ahead="y\ny") as (terminal, process):
        terminal.asks(1)
        terminal.type("no\nyes\n")
        terminal.asks(2)
        terminal.type("\n")
        assert process.wait() == 0

    shepherd.reaches(first, "done/finished")
    assert not Path(first["worktreePath"], "approved").exists()
    assert shepherd.client.requests() == [unseen]


@pytest.mark.extended
def test_stray_words_are_asked_again_and_a_lost_race_goes_on_to_the_next_request(shepherd):
    (_, first), (_, second) = waiting_agent(shepherd), waiting_agent(shepherd, "other")

    with at_a_terminal(shepherd, "answer") as (terminal, process):
        terminal.asks(1)
        terminal.type("just wait\n")
        terminal.asks(2)
        shepherd.client.answer(first["id"], "allow")
        terminal.type("no\n")
        terminal.asks(3)
        terminal.type("\n")
        assert process.wait() == 1
        assert "already allowed" in terminal.shown

    assert shepherd.client.requests() == [second]


@pytest.mark.extended
def test_answer_goes_on_until_none_is_left_and_with_follow_waits_for_more(shepherd):
    session = shepherd.start(bash("touch one"), bash("touch two"))
    first = shepherd.request_of(session)

    def arrives(name):
        asker = shepherd.client.create_external_session(name)
        shepherd.post_hook(
            asker, "PermissionRequest", tool_name="Bash", tool_input={"command": name}
        )
        return asker

    with at_a_terminal(shepherd, "answer") as (terminal, process):
        terminal.asks(1)
        arrives("skipped")
        shepherd.client.archive(arrives("gone")["id"])
        terminal.type("yes\n")
        terminal.asks(2)
        shepherd.request_of(session, other_than=first)
        terminal.type("\n")
        terminal.asks(3)
        terminal.type("yes\n")
        assert process.wait() == 0
        assert "Allowed: Bash: touch two" in terminal.shown
        assert "gone" not in terminal.shown

    with at_a_terminal(shepherd, "answer", "--follow") as (terminal, process):
        terminal.asks(1)
        terminal.type("\n")
        terminal.shows("Waiting for the next request")
        arrives("latecomer")
        terminal.shows("latecomer")
        terminal.asks(2)
        terminal.type("\x04")  # Ctrl-D
        assert process.wait(60) == 0
