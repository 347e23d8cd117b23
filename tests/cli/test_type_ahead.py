"""`shepherd answer` at a terminal, with a person who types more than it has asked for."""

import os
import select
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from shepherd.demo.scripted_model import bash
from tests.harness import eventually


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self.shown = descriptor, ""

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def asks(self, times):
        def count():
            while select.select([self._descriptor], [], [], 0)[0]:
                self.shown += os.read(self._descriptor, 4096).decode()
            return self.shown.count("(Enter skips)")

        eventually(lambda: count() >= times)


@contextmanager
def answering(shepherd, typed_ahead=""):
    ours, theirs = os.openpty()
    os.write(ours, typed_ahead.encode())
    argv = [sys.executable, "-m", "shepherd", "answer"]
    with subprocess.Popen(argv, env=shepherd.env, stdin=theirs, stdout=theirs) as process:
        try:
            yield Terminal(ours), process
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def waiting_agent(shepherd):
    session = shepherd.start(bash("touch approved"))
    return session, shepherd.request_of(session)


def test_keys_typed_before_a_request_is_shown_do_not_answer_it(shepherd):
    (first, _), (_, unseen) = waiting_agent(shepherd), waiting_agent(shepherd)

    with answering(shepherd, typed_ahead="y\ny") as (terminal, process):
        terminal.asks(1)
        terminal.type("no\nyes\n")
        terminal.asks(2)
        terminal.type("\n")
        assert process.wait() == 0

    shepherd.reaches(first, "done/finished")
    assert not Path(first["worktreePath"], "approved").exists()
    assert shepherd.client.requests() == [unseen]


def test_stray_words_are_asked_again_and_a_lost_race_goes_on_to_the_next_request(shepherd):
    (_, first), (_, second) = waiting_agent(shepherd), waiting_agent(shepherd)

    with answering(shepherd) as (terminal, process):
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
