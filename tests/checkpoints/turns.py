"""Steps that the tests of rewinds and forks share, for any agent CLI and any host."""

import json
import uuid

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually

WORDS = ("one", "two", "three")
COMMANDS = (
    "echo 1 > a.txt; echo in $PWD/a.txt",
    "echo 2 > b.txt",
    "echo 3 > a.txt; rm b.txt; echo 3 > c.txt",
)
AFTER_TWO, AFTER_THREE = "a.txt:1 b.txt:2", "a.txt:3 c.txt:3"


def prompt(word, command):
    return f"Go. {script(bash(command), {'say': f'Did turn-{word}'})}"


def finish(stage, session):
    """Allow what the agent asks until its turn is over, and return its checkpoints."""

    def status():
        for request in stage.requests_of(session):
            if request["kind"] == "permission":
                stage.client.answer(request["id"], "allow")
        return stage.status(session)

    eventually(status, equals="done/finished")
    return stage.client.checkpoints(session["id"])


def take_turn(stage, session, text):
    stage.deliver(session, text)
    return finish(stage, session)


def three_turns(stage, profile="trusted", **options):
    first, *later = prompts = list(map(prompt, WORDS, COMMANDS))
    session = stage.start_in(profile, prompt=first, **options)
    listed = finish(stage, session)
    for text in later:
        listed = take_turn(stage, session, text)
    assert [(c["turn"], c["prompt"]) for c in listed] == list(enumerate(["", *prompts]))
    return stage.fresh(session), listed


def next_request(stage, session, *steps):
    """Have the agent take a turn, and return all that the model was sent for it."""
    question = f"Question {uuid.uuid4().hex}"
    stage.model.requests.clear()
    take_turn(stage, session, f"{question} {script(*steps)}" if steps else question)
    bodies = (json.dumps(request["body"]) for request in list(stage.model.requests))
    return max((body for body in bodies if question in body), key=len)


def turns_in(text):
    return [word for word in WORDS if f"Did turn-{word}" in text]


def files_of(stage, session):
    """Read the workspace itself, wherever it is."""
    return " ".join(stage.client.exec(session["id"], "grep . *.txt /dev/null")["output"].split())


def assert_it_goes_back_and_forward(stage, session, listed):
    client = stage.client
    assert client.rewind(session["id"], listed[2]["id"])["nextPrompt"] == listed[3]["prompt"]
    assert turns_in(next_request(stage, session)) == ["one", "two"]
    assert files_of(stage, session) == AFTER_TWO
    eventually(lambda: turns_in(str(client.conversation(session["id"]))), equals=["one", "two"])
    assert client.conversation(session["id"])["previousId"] is None

    client.rewind(session["id"], listed[3]["id"])
    heard = next_request(stage, session)
    assert (turns_in(heard), heard.count("Question ")) == (list(WORDS), 1)
    assert files_of(stage, session) == AFTER_THREE


def assert_it_forks(stage, session, listed):
    fork = stage.client.fork(session["id"], listed[2]["id"])
    heard = next_request(stage, fork, bash("echo 4 > d.txt"))
    assert turns_in(heard) == ["one", "two"]
    path = stage.fresh(fork)["worktreePath"]
    assert f"in {path}/a.txt" in heard
    assert session["worktreePath"] not in heard.replace(path, "")
    assert files_of(stage, fork) == f"{AFTER_TWO} d.txt:4"
    assert files_of(stage, session) == AFTER_THREE
    return fork
